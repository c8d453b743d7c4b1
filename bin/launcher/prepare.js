// npm's `prepare` script. It builds dist/lib and dist/command for `npm pack` and for an install from a git URL.
import { cpSync, lstatSync, mkdirSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ensureDependencies } from "./dependencies.js";
import { IS_INSTALLED, ROOT } from "./places.js";
import { runStep } from "./run.js";

const { npm_command: command, npm_config_local_prefix: project } = process.env;
const isGlobal = process.env.npm_config_global === "true";

/** The npm that is run from here works on this folder, whatever the one that runs this script does. */
const env = { ...process.env, npm_config_global: "false" };

async function build() {
  const built = join(ROOT, "dist/lib");
  await ensureDependencies(env);
  rmSync(built, { recursive: true, force: true });
  await runStep("Building dist/lib", join(ROOT, "node_modules/.bin/tsc"), ["--project", "tsconfig.build.json"], {
    cwd: ROOT,
  });
  // The package's own `#config` names a TypeScript file, which only a bundler can use under node_modules.
  const scope = { type: "module", imports: { "#config": "./model/default-config.js" } };
  writeFileSync(join(built, "package.json"), JSON.stringify(scope));
  const { bundleCommand } = await import("../../dist/lib/tools/stack/bundle.js");
  rmSync(join(ROOT, "dist/command"), { recursive: true, force: true });
  await bundleCommand(ROOT, join(ROOT, "dist/command"));
}

/**
 * To build a git URL, npm runs a second install in a temporary clone, and lets that inherit `--global`. It replaces the
 * folder that the first is filling with a link to the clone. This puts the folder back, with the packages that were lost.
 */
async function buildForGlobalInstall() {
  const target = join(process.env.npm_config_global_prefix, "lib/node_modules", process.env.npm_package_name);
  const wasLinked = lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink();
  if (wasLinked) {
    unlinkSync(target);
    mkdirSync(target);
  }
  await build();
  if (!wasLinked) return;
  const prune = ["prune", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  await runStep("Removing the build's packages", "npm", prune, { cwd: ROOT, env });
  rmSync(join(target, "node_modules"), { recursive: true, force: true, maxRetries: 5 });
  cpSync(join(ROOT, "node_modules"), join(target, "node_modules"), { recursive: true, verbatimSymlinks: true });
}

async function prepare() {
  // The second install runs this script too, and is known by that variable.
  if (isGlobal && basename(ROOT).startsWith("git-clone"))
    return process.env._PACOTE_NO_PREPARE_ || buildForGlobalInstall();
  // npm also runs this after an install in the checkout or a global link to it. A checkout runs from its sources.
  if (["pack", "publish"].includes(command) || (project !== ROOT && !isGlobal)) await build();
}

try {
  if (!IS_INSTALLED) await prepare();
} catch (error) {
  console.error(`berth: ${error.message}`);
  process.exitCode = 1;
}
