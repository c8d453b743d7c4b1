// npm's `prepare` script. It builds dist/lib for `npm pack` and for an install from a git URL.
import { rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ensureDependencies, IS_INSTALLED, ROOT } from "./dependencies.js";
import { runStep } from "./run.js";

const { npm_command: command, npm_config_local_prefix: project } = process.env;
const isGlobal = process.env.npm_config_global === "true";

async function build() {
  const built = join(ROOT, "dist/lib");
  await ensureDependencies();
  rmSync(built, { recursive: true, force: true });
  await runStep("Building dist/lib", join(ROOT, "node_modules/.bin/tsc"), ["--project", "tsconfig.build.json"], {
    cwd: ROOT,
  });
  // The package's own `#config` names a TypeScript file, which only a bundler can use under node_modules.
  const scope = { type: "module", imports: { "#config": "./model/default-config.js" } };
  writeFileSync(join(built, "package.json"), JSON.stringify(scope));
}

async function prepare() {
  // npm would link the global folder to its temporary clone, and then delete that.
  if (isGlobal && basename(ROOT).startsWith("git-clone"))
    throw new Error(
      "npm cannot build a git URL for a global install. Run `npm install --global $(npm pack --silent URL)`.",
    );
  // npm also runs this after an install in the checkout or a global link to it. A checkout runs from its sources.
  if (["pack", "publish"].includes(command) || (project !== ROOT && !isGlobal)) await build();
}

try {
  if (!IS_INSTALLED) await prepare();
} catch (error) {
  console.error(`berth: ${error.message}`);
  process.exitCode = 1;
}
