import { afterAll, beforeAll, expect, test } from "vitest";
import { readVersion } from "../../lib/clients/worker/connect.ts";
import { holds } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { MIN_KUBERNETES } from "../../lib/model/api/kubernetes-version.ts";
import { isBeingDeleted } from "../../lib/model/api/meta.ts";
import { commandOn } from "../cli/acting.ts";
import { waitsBecause } from "../dispatch/tools.ts";
import { scene, startFleet } from "../support/index.ts";
import { testAnyStatus, testEndings } from "./endings.ts";
import { oldestServers } from "./servers.ts";

let fleet;
beforeAll(async () => {
  fleet = await startFleet({ workers: 1, schedules: false, servers: await oldestServers("worker-1") });
});
afterAll(() => fleet?.stop());

test("the worker is the oldest supported, and too old to be a manager", async () => {
  const [worker] = fleet.workers;
  expect((await readVersion(worker.client)).kubernetesVersion).toContain(`v${MIN_KUBERNETES.worker}.`);
  const { stdout } = await commandOn(worker.kubeconfig)("doctor");
  expect(stdout).toMatch(/Kubernetes +Failed +The manager runs Kubernetes v1\.30\..*\n +Fix: Upgrade it/);
});

testEndings(() => fleet, "worker-1");
testAnyStatus(() => fleet);

test("a Job that fails before its pods have ended holds its quota until they have, and keeps its copy", async () => {
  const s = await scene(fleet);
  await s.queue({ quota: { cpu: "2" } });
  await s.submit("train", { pods: 2 });
  const worker = await s.running("train");
  const [slow, broken] = (await s.livePods("train", worker)).map(({ metadata }) => ({
    ...metadata,
    resourceVersion: "",
  }));
  await worker.client.patch(pods, slow, { metadata: { finalizers: ["example.com/slow"] } });
  await worker.client.patchStatus(pods, slow, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
  await worker.client.patchStatus(pods, broken, { phase: "Failed" });
  await s.jobReaches("train", "Failed");

  const workload = (await s.workload("train")).metadata.name;
  await s.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload, cluster: worker.name });
  expect(holds(await s.workload("train"), "Finished")).toBe(false);
  expect(isBeingDeleted(await s.job("train", worker))).toBe(false);

  await worker.client.patch(pods, slow, { metadata: { finalizers: null } });
  await s.reaches("train", "Finished");
  expect(await worker.client.get(pods, broken)).toBeDefined();
});

test("a worker that drops a field of a Job does not run it", async () => {
  const s = await scene(fleet);
  await s.queue();
  await s.submit("gated", { spec: { completionMode: "Indexed", successPolicy: { rules: [{ succeededCount: 1 }] } } });
  await s.submit("unknown", { podSpec: { securityContext: { runAsUser: 7, supplementalGroupsPolicy: "Strict" } } });
  await waitsBecause(s, "gated", /drops spec\.successPolicy,/);
  await waitsBecause(s, "unknown", /drops spec\.template\.spec\.securityContext\.supplementalGroupsPolicy,/);
  const { stdout } = await commandOn(s.manager.kubeconfig)(`why gated -n ${s.namespace}`);
  expect(stdout).toContain("spec.successPolicy");
  expect((await s.workers[0].client.list(pods, { namespace: s.namespace })).items).toEqual([]);
});
