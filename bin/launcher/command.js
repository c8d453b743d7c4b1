import module from "node:module";
import { cachePath, IS_INSTALLED, isNewEnough, ROOT } from "./places.js";

export async function launchCommand(args) {
  // Node strips no types under node_modules. The bundle starts faster, but has no room for a user's configuration.
  const mayConfigure = args[0] === "sandbox" || process.env.BERTH_CONFIG;
  const built = mayConfigure ? "dist/lib/tools/cli/start.js" : "dist/command/start.mjs";
  const main = IS_INSTALLED ? built : "lib/tools/cli/start.ts";
  const needsKubernetes = args[0] === "sandbox" && !args.some((arg) => /^(-h$|--help$|--clusters(=|$))/.test(arg));
  // The cache also holds what type stripping produced, which is most of the time that a checkout takes to load.
  const compileCache = cachePath("compiled");
  function startHere() {
    module.enableCompileCache(compileCache);
    return import(`../../${main}`);
  }
  if (IS_INSTALLED && !mayConfigure && isNewEnough(process.version)) return startHere();

  const { afterSetUp, runScript } = await import("./launch.js");
  return afterSetUp({ needsKubernetes }, (node) => {
    if (node === process.execPath) return startHere();
    return runScript(node, `${ROOT}/${main}`, args, { env: { ...process.env, NODE_COMPILE_CACHE: compileCache } });
  });
}
