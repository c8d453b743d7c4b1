import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

function rootAbove(folder: string): string {
  if (existsSync(join(folder, "serverless.yml"))) return folder;
  if (dirname(folder) === folder) throw new Error("Berth's serverless.yml is missing. Install Berth again.");
  return rootAbove(dirname(folder));
}

/** Holds `serverless.yml`, `functions/` and `examples/`. In an installed package this file runs from `dist/`. */
export const PACKAGE_ROOT = rootAbove(import.meta.dirname);

/** Safe to delete whenever no sandbox is running. */
export const cacheDirectory = (): string => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "berth");
