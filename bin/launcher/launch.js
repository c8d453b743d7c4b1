import { join } from "node:path";
import { ensureDependencies } from "./dependencies.js";
import { stopWithParent } from "./lifeline.js";
import { ROOT } from "./places.js";
import { checkObtainable, ensureKubernetes, ensureNode, prefetchOldestKubernetes, withNodeFirst } from "./programs.js";
import { run } from "./run.js";

/** Does whatever set-up is missing, then calls `start` with the path of a Node that is new enough. */
export async function afterSetUp({ needsKubernetes }, start) {
  // npm cannot pass a SIGKILL on to its script.
  const { npm_package_json: manifest, npm_lifecycle_event: script } = process.env;
  if (manifest === join(ROOT, "package.json") && ["start", "test", "test:long"].includes(script))
    stopWithParent(process.ppid);
  try {
    checkObtainable({ needsKubernetes });
    const node = await ensureNode();
    await ensureDependencies(withNodeFirst(node));
    if (needsKubernetes) await ensureKubernetes();
    await start(node);
  } catch (error) {
    console.error(`berth: ${error.message}`);
    process.exitCode = 1;
  }
}

export async function runScript(node, script, args, { env = process.env, cwd } = {}) {
  const lifeline = new URL("./lifeline.js", import.meta.url).href;
  const options = { cwd, env: { ...env, BERTH_LAUNCHER_PID: String(process.pid) } };
  process.exitCode = await run(node, ["--import", lifeline, script, ...args], options);
}

export function launchTests(args) {
  const vitest = join(ROOT, "node_modules/vitest/vitest.mjs");
  return afterSetUp({ needsKubernetes: true }, async (node) => {
    await prefetchOldestKubernetes();
    await runScript(node, vitest, ["run", ...args], { cwd: ROOT, env: withNodeFirst(node) });
  });
}

/** Runs any program with the set-up of the tests done, and its programs on PATH. */
export function launchProgram([program, ...args]) {
  return afterSetUp({ needsKubernetes: true }, async (node) => {
    process.env.PATH = `${join(ROOT, "node_modules/.bin")}:${process.env.PATH}`;
    process.exitCode = await run(program, args, { env: withNodeFirst(node) });
  });
}
