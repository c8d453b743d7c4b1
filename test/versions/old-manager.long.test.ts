import { afterAll, beforeAll, expect, test } from "vitest";
import { readVersion } from "../../lib/clients/worker/connect.ts";
import { admissionPolicies, admissionPolicyBindings } from "../../lib/model/api/admission-registration.ts";
import { MIN_KUBERNETES } from "../../lib/model/api/kubernetes-version.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { commandOn } from "../cli/acting.ts";
import { eventsOf, patchWorkload } from "../dispatch/tools.ts";
import { jobs, type Scene, scene, startFleet } from "../support/index.ts";
import { conditionsOf, testAnyStatus, testEndings } from "./endings.ts";
import { oldestServers } from "./servers.ts";

// worker-1 is older than the manager, and worker-2 is newer.
let fleet;
beforeAll(async () => {
  fleet = await startFleet({ schedules: false, servers: await oldestServers("manager", "worker-1") });
});
afterAll(() => fleet?.stop());

test("the oldest supported manager and worker pass join and doctor", async () => {
  expect((await readVersion(fleet.manager.client)).kubernetesVersion).toContain(`v${MIN_KUBERNETES.manager}.`);
  const berth = commandOn(fleet.manager.kubeconfig);
  expect(await berth(`join worker-1 --worker-kubeconfig ${fleet.workers[0].kubeconfig}`)).toMatchObject({ code: 0 });
  const checks = JSON.parse((await berth("doctor -o json")).stdout);
  expect(checks.filter(({ status }) => status === "Failed")).toEqual([]);
  expect(checks).toContainEqual(expect.objectContaining({ name: "Kubernetes", status: "OK" }));
});

testEndings(() => fleet, "worker-1");
testEndings(() => fleet, "worker-2");
testAnyStatus(() => fleet);

test("a Job with a success policy passes over the worker that would ignore it", async () => {
  const s = await scene(fleet);
  await s.queue();
  const spec = { completionMode: "Indexed", successPolicy: { rules: [{ succeededCount: 1 }] } };
  await s.submit("race", { pods: 2, spec });
  expect((await s.running("race")).name).toBe("worker-2");
  await s.endPods("race", "Succeeded", 1);
  expect((await s.jobReaches("race", "Complete")).status.conditions.at(-1).reason).toBe("SuccessPolicy");
});

test("a Job that is stopped and resumed on the old worker completes", async () => {
  const s = await scene(fleet);
  await s.queue({ dispatch: ["worker-1"] });
  await s.submit("train", { pods: 2 });
  await s.endPods("train", "Succeeded", 1);
  await s.eventually("one success is shown", async () => (await s.job("train")).status.succeeded === 1);
  await patchWorkload(s, "train", { spec: { active: false } });
  await s.reaches("train", "QuotaReserved", "False");
  expect((await s.job("train")).status.startTime).toBeUndefined();
  await patchWorkload(s, "train", { spec: { active: true } });
  await s.endPods("train");
  expect((await s.jobReaches("train", "Complete")).status.succeeded).toBe(2);
});

/** Has the manager refuse each status of the scene's Jobs for which `expression` is false. Gives the way to end that. */
async function allowOnly(s: Scene, expression: string) {
  const metadata = { name: s.namespace };
  const matchConstraints = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": s.namespace } },
    resourceRules: [{ apiGroups: ["batch"], apiVersions: ["v1"], resources: ["jobs/status"], operations: ["UPDATE"] }],
  };
  const validations = [{ expression, message: "not this status" }];
  await s.create(admissionPolicies, { metadata, spec: { matchConstraints, validations } });
  await s.create(admissionPolicyBindings, { metadata, spec: { policyName: s.namespace, validationActions: ["Deny"] } });
  const probe = await s.submit("probe", { queue: null, spec: { managedBy: KUEUE.multiKueue } });
  const isAllowed = () =>
    s.manager.client
      .with({ dryRun: true })
      .patchStatus(jobs, probe.metadata, { succeeded: 1 })
      .then(Boolean, () => false);
  await s.eventually("the policy is in force", async () => !(await isAllowed()));
  return async () => {
    await s.manager.client.delete(admissionPolicyBindings, metadata);
    await s.eventually("the policy is lifted", isAllowed);
  };
}

test("a Job whose final status the manager refuses ends with its outcome alone", async () => {
  const s = await scene(fleet);
  await s.queue();
  await allowOnly(s, "!has(object.status.succeeded)");
  await s.submit("train");
  await s.endPods("train");
  await s.reaches("train", "Finished");
  expect((await s.job("train")).status.conditions.at(-1)).toMatchObject({ type: "Complete", reason: "EndedOnWorker" });
  expect((await eventsOf(s, "train")).join("\n")).toMatch(/StatusRefused: .*not this status/);
});

test("while the manager refuses every status, quota is freed, and the sweep ends the Job once it can", async () => {
  const s = await scene(fleet);
  await s.queue();
  const lift = await allowOnly(s, "false");
  await s.submit("train");
  await s.endPods("train", "Failed");
  await s.reaches("train", "Finished");
  expect((await s.job("train")).status).toEqual({});
  await lift();
  await s.invoke("sweep");
  expect(conditionsOf(await s.jobReaches("train", "Failed"))).toEqual(["FailureTarget", "Failed"]);
});
