import { readFile } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";
import { PACKAGE_ROOT } from "../sandbox/places.ts";

const CLIENT = join(PACKAGE_ROOT, "lib/tools/dashboard/client");
const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

export interface Asset {
  readonly type: string;
  readonly contents: Uint8Array;
}

/** The page's files by path, bundled in memory from the sources that every package carries. */
export async function buildAssets(): Promise<ReadonlyMap<string, Asset>> {
  const { outputFiles } = await build({
    entryPoints: [join(CLIENT, "main.tsx"), join(CLIENT, "styles/main.css")],
    entryNames: "[name]",
    outdir: CLIENT,
    write: false,
    bundle: true,
    minify: true,
    format: "esm",
    // Stated here because esbuild reads no tsconfig.json under node_modules.
    jsx: "automatic",
    jsxImportSource: "preact",
    logLevel: "silent",
  });
  const copied = ["index.html", "icon.svg"].map(async (path) => ({
    path,
    contents: await readFile(join(CLIENT, path)),
  }));
  return new Map(
    [...outputFiles, ...(await Promise.all(copied))].map(({ path, contents }) => [
      `/${basename(path)}`,
      { type: `${TYPES[extname(path)]}; charset=utf-8`, contents },
    ]),
  );
}
