import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { installOnce } from "./cache.js";
import { IS_INSTALLED, ROOT } from "./places.js";
import { runStep } from "./run.js";

function packagesIn(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, "utf8")).packages : {};
}

/** npm writes `node_modules/.package-lock.json` last, so an install that was cut short does not pass. */
export function hasDependencies(root) {
  const installed = packagesIn(join(root, "node_modules/.package-lock.json"));
  return Object.entries(packagesIn(join(root, "package-lock.json"))).every(
    ([path, { version, optional }]) =>
      !path || (path in installed ? installed[path].version === version : Boolean(optional)),
  );
}

export async function ensureDependencies(env) {
  if (IS_INSTALLED) return;
  const name = `npm-${createHash("sha256").update(ROOT).digest("hex").slice(0, 12)}`;
  const args = ["ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund"];
  const install = () => runStep("Installing the npm packages", "npm", args, { cwd: ROOT, env });
  await installOnce(name, () => hasDependencies(ROOT), install);
}
