import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { holds } from "../../lib/model/api/conditions.ts";
import { multiKueueClusters } from "../../lib/model/api/kueue.ts";
import { startControlPlane } from "../../lib/tools/sandbox/clusters/control-plane.ts";
import { connect } from "../support/fleet.ts";
import { eventually, scene } from "../support/index.ts";
import { aFolder, berth } from "./berth.ts";
import { descendantsOf, stillRunning } from "./processes.ts";

async function ready({ child, printed }) {
  await eventually("the sandbox is ready or has ended", () => printed.stdout.includes("Ready") || printed.stderr, 180);
  expect(printed.stderr).toBe("");
  return descendantsOf(child.pid);
}

test("--once runs the examples, shows each stage, and leaves no process", async () => {
  const run = berth(["sandbox", "--once", "--dir", aFolder()]);
  const processes = await ready(run);
  expect(processes.filter(({ command }) => command.startsWith("kube-apiserver"))).toHaveLength(3);

  const { code, stdout } = await run.ended;
  expect(stdout).toContain("Every example job succeeded");
  expect(code).toBe(0);
  expect(stdout).toContain("kubelets are simulated");
  expect(stdout).toMatch(
    /train-model +queued.*train-model +admitted.*train-model +placed +on worker-2.*train-model +finished/s,
  );
  expect(stdout).toMatch(/all-reduce +placed +on worker-2, ranks 0-3 on worker-2-gpu-a and worker-2-gpu-a2\n/);
  expect(stdout).toMatch(/nightly-report +queued .*cpu/);
  expect(stillRunning(processes)).toEqual([]);
});

test.each(["SIGINT", "SIGKILL"])("%s while it starts leaves no process", async (signal) => {
  const { child, ended } = berth(["sandbox", "--workers", "0", "--no-examples", "--dir", aFolder()]);
  const processes = await eventually("an API server is starting", () => {
    const found = descendantsOf(child.pid);
    return found.some(({ command }) => command.startsWith("kube-apiserver")) && found;
  });
  child.kill(signal);
  expect((await ended).code).toBe(signal === "SIGINT" ? 0 : null);
  await eventually("they have all ended", () => !stillRunning(processes).length);
});

test("--clusters carries on after a kill, and refuses a second host", async () => {
  const directory = aFolder();
  const cleanup = new AsyncDisposableStack();
  onTestFinished(() => cleanup.disposeAsync());
  await Promise.all(["manager", "worker-1"].map((name) => startControlPlane(cleanup, { directory, name })));
  const first = berth(["sandbox", "--clusters", directory]);
  const environments = await ready(first);
  expect((await berth(["sandbox", "--clusters", directory]).ended).stderr).toContain("Another sandbox is serving");

  const s = await scene(connect(directory));
  expect(holds(await s.manager.client.get(multiKueueClusters, { name: "worker-1" }), "Active")).toBe(true);
  await s.queue({ quota: { cpu: "1" } });
  await s.submit("before");
  await s.running("before");
  first.child.kill("SIGKILL");
  await eventually("its environments have ended", () => !stillRunning(environments).length);

  const second = berth(["sandbox", "--clusters", directory]);
  await ready(second);
  await s.submit("after");
  await s.endPods("before");
  await s.jobReaches("before", "Complete");
  expect((await s.running("after")).name).toBe("worker-1");
  second.child.kill("SIGTERM");
  expect((await second.ended).code).toBe(0);
  expect(existsSync(join(directory, "ready"))).toBe(false);
});
