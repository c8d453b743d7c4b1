import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { managerUid } from "../../lib/clients/manager/control.ts";
import { KEYS_SECRET } from "../../lib/clients/manager/path-keys.ts";
import { crds } from "../../lib/controllers/deploy-crds/crd.ts";
import { applyManifests } from "../../lib/controllers/deploy-crds/manifest.ts";
import { workerRbac } from "../../lib/controllers/deploy-crds/rbac.ts";
import { admissionPolicies, mutatingWebhooks, validatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { configMaps, secrets } from "../../lib/model/api/core.ts";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { CONTROL_CONFIG_MAP, KUEUE, MARK } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { cachedBundles } from "../../lib/tools/sandbox/host/bundles.ts";
import { Environment } from "../../lib/tools/sandbox/host/environment.ts";
import { variablesFor } from "../../lib/tools/sandbox/host/variables.ts";
import { readWiring } from "../../lib/tools/sandbox/host/wiring.ts";
import { PACKAGE_ROOT } from "../../lib/tools/sandbox/places.ts";
import { stackValues } from "../../lib/tools/stack/values.ts";
import { aJob, eventually, jobs, startFleet, startProxy } from "../support/index.ts";
import { responseUrl } from "./response-url.ts";

// The tests follow one manager through its life, in order.

const namespace = "kueue-system";
const control = { namespace, name: CONTROL_CONFIG_MAP };
const held = { namespace: "default", name: "held" };
const sample = (name) => JSON.parse(readFileSync(new URL(`../../events/${name}.json`, import.meta.url), "utf8"));

let fleet;
let manager;
/** Its writes call no change hook. */
let quiet;
let worker;
let stack;
beforeAll(async () => {
  fleet = await startFleet({ workers: 1, schedules: false });
  manager = fleet.manager.client;
  quiet = manager.with({ fieldManager: "berth" });
  worker = fleet.workers[0].client;
  stack = (await manager.get(configMaps, control)).data.stack;
});
afterAll(() => fleet?.stop());

const act = (payload) => fleet.invoke("deploy-crds", payload);

async function send(RequestType, fields = {}) {
  const { url, answers } = await responseUrl();
  await act({ ...sample("deploy-crds.create"), RequestType, StackId: stack, ResponseURL: url, ...fields });
  expect(answers).toHaveLength(1);
  return answers[0];
}

/** Changes if anything that a deploy installs is written. */
async function versions() {
  const lists = [crds, mutatingWebhooks, validatingWebhooks, admissionPolicies].map((each) =>
    manager.listMetadata(each),
  );
  const keys = await manager.getMetadata(secrets, { namespace, name: KEYS_SECRET });
  const owner = (await manager.get(configMaps, control)).data.stack;
  return [owner, ...[...(await Promise.all(lists)).flat(), keys].map((each) => each?.resourceVersion)];
}

test("Create and Update keep one physical id, and write nothing that is already there", async () => {
  const before = await versions();
  const created = await send("Create");
  const { RequestId, LogicalResourceId } = sample("deploy-crds.create");
  expect(created).toMatchObject({ Status: "SUCCESS", StackId: stack, RequestId, LogicalResourceId });
  expect(await send("Update", { PhysicalResourceId: created.PhysicalResourceId })).toEqual(created);
  expect((await act(sample("deploy-crds"))).written).toEqual([]);
  expect(await versions()).toEqual(before);
});

test("another stack is refused, and the Delete of its rollback touches nothing", async () => {
  const before = await versions();
  const refusal = { Status: "FAILED", Reason: expect.stringContaining(`belongs to the stack ${stack}`) };
  expect(await send("Create", { StackId: "other" })).toMatchObject(refusal);
  expect(await send("Delete", { StackId: "other" })).toMatchObject({ Status: "SUCCESS" });
  expect(await versions()).toEqual(before);
});

test("with a manager that hangs, the function answers before its timeout ends it", async () => {
  const cleanup = new AsyncDisposableStack();
  onTestFinished(() => cleanup.disposeAsync());
  const proxy = cleanup.adopt(await startProxy(fleet.manager.server), ({ stop }) => stop());
  proxy.hang();
  const kubeconfig = join(fleet.directory, "hung.kubeconfig");
  writeFileSync(kubeconfig, fleet.manager.kubeconfigFor("installer", proxy.server));

  // An environment of its own, because the fleet's has five minutes.
  const { functions, runtimeClient, compileCache } = await cachedBundles(cleanup, PACKAGE_ROOT);
  const source = readFileSync(join(PACKAGE_ROOT, "serverless.yml"), "utf8");
  const wiring = readWiring(source, stackValues({ manager: `file:${kubeconfig}` })).find(
    ({ name }) => name === "deploy-crds",
  );
  const environment = new Environment({
    nodeArguments: [runtimeClient, join(functions, wiring.name, "index.mjs")],
    variables: variablesFor(wiring, { ...fleet.host.addresses, stack, compileCache }),
    logFile: cleanup.adopt(openSync(join(fleet.directory, "logs", "hung.log"), "a"), closeSync),
  });
  cleanup.defer(() => environment.kill());
  await environment.loaded;

  const { url, answers } = await responseUrl();
  await environment.run({ ...sample("deploy-crds.create"), StackId: stack, ResponseURL: url }, 8000);
  expect(answers).toMatchObject([
    { Status: "FAILED", StackId: stack, Reason: expect.stringContaining("ran out of time") },
  ]);
});

test("a wrong direct request is an error that names the field", async () => {
  await expect(act({ action: "destroy", bundles: ["vpa"], clustr: "worker-1" })).rejects.toThrow("clustr");
  await expect(act({ action: "deploy", bundles: ["vap"] })).rejects.toThrow("bundles[0]");
  await expect(act({ action: "deploy", bundles: ["vpa"], cluster: "nowhere" })).rejects.toThrow("does not exist");
});

test("a bundle goes to a worker that grants it, and comes off again", async () => {
  const request = sample("deploy-crds.worker");
  await expect(act(request)).rejects.toThrow("403");
  await applyManifests(worker, workerRbac(namespace, { crds: true }));
  await eventually("the grant holds", () => act(request));
  expect(await worker.listMetadata(crds)).toHaveLength(2);
  await act({ ...request, action: "destroy" });
  expect(await worker.listMetadata(crds)).toEqual([]);
});

test("a rotation gives the webhooks new keys, which the functions accept", async () => {
  const keys = async () => (await manager.get(secrets, { namespace, name: KEYS_SECRET })).data;
  const url = async () => (await manager.get(mutatingWebhooks, { name: "berth" })).webhooks[0].clientConfig.url;
  const [keysBefore, urlBefore] = [await keys(), await url()];
  const hookUrl = async () => (await worker.list(validatingWebhooks)).items[0]?.webhooks[0].clientConfig.url;
  const hookBefore = await eventually("the worker has its hook", hookUrl);
  await act({ action: "rotate-keys" });
  expect((await keys()).previous).toBe(keysBefore.current);
  expect(await url()).not.toBe(urlBefore);
  const job = await manager.with({ dryRun: true }).create(jobs, aJob("default", "after-rotation"));
  expect(job.spec.suspend).toBe(true);
  await eventually("the worker's hook follows", async () => {
    await fleet.handle("reconcile-cluster", { type: "ClusterChanged", name: "worker-1" });
    return ![undefined, hookBefore].includes(await hookUrl());
  });
});

test("a removal stops, and the functions go on, if a job is dispatched as it begins", async () => {
  const before = await versions();
  const late = { namespace: "default", name: "late" };
  await quiet.create(workloads, { metadata: late, spec: { podSets: [{ template: {} }], active: false } });
  const answer = send("Delete");
  await eventually("it has begun", async () => (await manager.get(configMaps, control)).data.removing);
  await quiet.patchStatus(workloads, late, { nominatedClusterNames: ["worker-1"] });
  expect(await answer).toMatchObject({ Status: "FAILED", Reason: expect.stringContaining("default/late") });
  expect(await versions()).toEqual(before);
  await manager.delete(workloads, late);
});

test("a Workload's status moves only in the steps that admission and dispatch take", async () => {
  // With the functions standing by, the test is the only writer.
  await manager.patch(configMaps, control, { data: { stack: "none", removing: stack } });
  const metadata = { ...held, finalizers: [KUEUE.finalizer, "example.com/theirs"] };
  await quiet.create(workloads, { metadata, spec: { queueName: "a", podSets: [{ template: {} }] } });
  const reserved = (status) => [
    { type: "QuotaReserved", status, reason: "Test", message: "", lastTransitionTime: "2026-01-01T00:00:00Z" },
  ];
  const admission = { clusterQueue: "q", podSetAssignments: [{ name: "main", count: 1 }] };
  const reserve = { conditions: reserved("True"), admission, nominatedClusterNames: ["far", "near"] };
  const write = (status) => quiet.patchStatus(workloads, held, status);

  await write(reserve);
  await expect(write({ clusterName: "far" })).rejects.toThrow("status.nominatedClusterNames");
  await write({ clusterName: "near", nominatedClusterNames: null });
  await expect(write({ clusterName: "far" })).rejects.toThrow("status.clusterName");
  await expect(write({ admission: { clusterQueue: "r" } })).rejects.toThrow("status.admission.clusterQueue");
  await expect(quiet.patch(workloads, held, { spec: { queueName: "b" } })).rejects.toThrow("spec.queueName");
  const grown = { spec: { podSets: [{ template: {}, count: 9 }] } };
  await expect(quiet.patch(workloads, held, grown)).rejects.toThrow("spec.podSets: cannot change");
  await write({ conditions: reserved("False"), admission: null, clusterName: null });
  await write(reserve);
  await write({ clusterName: "far", nominatedClusterNames: null });
});

test("Delete refuses while a job is dispatched; forced, it takes Berth off and keeps what users made", async () => {
  await quiet.patch(configMaps, control, { data: { stack, removing: null } });
  await quiet.create(clusterQueues, { metadata: { name: "kept", finalizers: [KUEUE.finalizer] } });
  const labelsOf = (uid) => ({ [MARK.installedBy]: "berth", [MARK.manager]: uid });
  await worker.create(validatingWebhooks, {
    metadata: { name: "berth-ours", labels: labelsOf(await managerUid({ manager })) },
  });
  await worker.create(validatingWebhooks, { metadata: { name: "berth-theirs", labels: labelsOf("another-manager") } });

  const before = await versions();
  const stranded = expect.stringContaining("default/held");
  expect(await act({ action: "check-remove" })).toEqual({ allowed: false, message: stranded });
  expect(await send("Delete")).toMatchObject({ Status: "FAILED", Reason: stranded });
  expect(await versions()).toEqual(before);

  await act({ action: "check-remove", force: true });
  expect(await act({ action: "check-remove" })).toMatchObject({ allowed: false });

  const installed = await manager.listMetadata(crds);
  expect(await act({ action: "check-remove", force: true })).toEqual({ allowed: true, message: stranded });
  expect(await send("Delete")).toMatchObject({ Status: "SUCCESS" });
  for (const each of [mutatingWebhooks, validatingWebhooks, admissionPolicies]) {
    expect(await manager.listMetadata(each)).toEqual([]);
  }
  expect((await worker.listMetadata(validatingWebhooks)).map(({ name }) => name)).toEqual(["berth-theirs"]);
  expect((await manager.getMetadata(workloads, held)).finalizers).toEqual(["example.com/theirs"]);
  expect(await manager.getMetadata(clusterQueues, { name: "kept" })).not.toHaveProperty("finalizers");
  expect(await manager.listMetadata(crds)).toEqual(installed);
  expect((await manager.get(configMaps, control)).data).not.toHaveProperty("forceRemove");
  expect(await send("Delete")).toMatchObject({ Status: "SUCCESS" });
});

test("after a removal, another stack can have the manager", async () => {
  expect(await send("Create", { StackId: "other" })).toMatchObject({ Status: "SUCCESS" });
  expect((await manager.get(configMaps, control)).data.stack).toBe("other");
  expect(await manager.listMetadata(mutatingWebhooks)).toHaveLength(1);
});
