import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { lazyBuiltIns, trimLibraries } from "./trim.ts";

export interface BundleRequest {
  /** The folder of Berth's package.json. */
  readonly root: string;
  readonly outDir: string;
  /** Every file in `functions/` if absent. */
  readonly names?: readonly string[] | undefined;
  /** `berth.config.ts` in the working directory if absent and there is one. */
  readonly configFile?: string | undefined;
}

// CommonJS libraries call require() for Node's own modules, and an ES module has none.
const REQUIRE_SHIM = `import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);`;

export async function functionNames(root: string): Promise<string[]> {
  const files = await readdir(join(root, "functions"));
  return files.filter((file) => file.endsWith(".ts")).map((file) => basename(file, ".ts"));
}

function findConfig(given: string | undefined): string | undefined {
  const file = resolve(given ?? "berth.config.ts");
  if (existsSync(file)) return file;
  if (given !== undefined) throw new Error(`The configuration file ${file} does not exist.`);
  return undefined;
}

/** A user's configuration gets this copy of Berth, wherever the file lies and whatever is installed beside it. */
function userConfig(root: string, configFile: string | undefined): Plugin {
  return {
    name: "user-config",
    setup(bundler) {
      bundler.onResolve({ filter: /^berth-queue$/ }, () => ({ path: join(root, "lib/index.ts") }));
      if (configFile) bundler.onResolve({ filter: /^#config$/ }, () => ({ path: configFile }));
    },
  };
}

/** How any code is built for Lambda, without saying which. */
export function bundleOptions(root: string, configFile?: string) {
  return {
    absWorkingDir: root,
    bundle: true,
    minify: true,
    platform: "node",
    format: "esm",
    target: "node24",
    mainFields: ["module", "main"],
    outExtension: { ".js": ".mjs" },
    banner: { js: REQUIRE_SHIM },
    logLevel: "silent",
    plugins: [trimLibraries, lazyBuiltIns, userConfig(root, findConfig(configFile))],
  } satisfies BuildOptions;
}

/** Writes `<outDir>/<name>/index.mjs` for each function. One build serves all, so each library is parsed once. */
export async function bundleFunctions(request: BundleRequest): Promise<void> {
  const root = resolve(request.root);
  const names = request.names ?? (await functionNames(root));
  await build({
    ...bundleOptions(root, request.configFile),
    entryPoints: names.map((name) => ({ in: join(root, "functions", `${name}.ts`), out: `${name}/index` })),
    outdir: resolve(request.outDir),
  });
}
