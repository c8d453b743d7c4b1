import { realpath } from "node:fs/promises";
import { registerHooks } from "node:module";
import { extname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build, stop } from "esbuild";

const PACKAGE = "berth-queue";

// A bundled CommonJS library calls require() for Node's own modules.
const REQUIRE_SHIM = `const require = process.getBuiltinModule("module").createRequire(import.meta.url);`;

/** Makes `#config` mean this file in this process, as it does in the functions that were bundled with it. */
export async function loadConfig(file: string): Promise<void> {
  const url = pathToFileURL(await realpath(file)).href;
  const { outputFiles } = await build({
    entryPoints: [resolve(file)],
    bundle: true,
    write: false,
    platform: "node",
    format: "esm",
    external: [PACKAGE],
    banner: { js: REQUIRE_SHIM },
    logLevel: "silent",
  }).finally(stop);
  const index = new URL(`../../index${extname(import.meta.filename)}`, import.meta.url).href;
  const redirects = new Map([
    ["#config", url],
    [PACKAGE, index],
  ]);
  registerHooks({
    resolve: (specifier, context, next) => next(redirects.get(specifier) ?? specifier, context),
    load: (asked, context, next) =>
      asked === url ? { format: "module", source: outputFiles[0]?.text, shortCircuit: true } : next(asked, context),
  });
  if (!(await import(url)).default) throw new Error("It needs `export default defineConfig({ ... })`.");
}
