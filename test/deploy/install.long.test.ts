import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { parseUntrustedKubeconfig } from "../../lib/clients/kube/kubeconfig.ts";
import { transportFor } from "../../lib/clients/kube/transport.ts";
import { readInfo } from "../../lib/clients/manager/info.ts";
import { MANAGER_BUNDLES } from "../../lib/controllers/deploy-crds/bundles.ts";
import { crds } from "../../lib/controllers/deploy-crds/crd.ts";
import { answerable, serveCustomResource } from "../../lib/controllers/deploy-crds/custom-resource.ts";
import { deployManager } from "../../lib/controllers/deploy-crds/manager.ts";
import { applyManifests, resourceOf } from "../../lib/controllers/deploy-crds/manifest.ts";
import { managerRbac, workerRbac } from "../../lib/controllers/deploy-crds/rbac.ts";
import { checkRemoval } from "../../lib/controllers/deploy-crds/remove.ts";
import { NOT_DEPLOYED_POLICY } from "../../lib/controllers/deploy-crds/webhooks.ts";
import { WORKER_POLICY } from "../../lib/controllers/deploy-crds/worker-policy.ts";
import { admissionPolicies, mutatingWebhooks, validatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { configMaps, secrets } from "../../lib/model/api/core.ts";
import { CONTROL_CONFIG_MAP, COPY_FINALIZER, KUEUE, MARK } from "../../lib/model/api/names.ts";
import { parseParameters } from "../../lib/model/api/parameters.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { refuseNewJobs } from "../../lib/tools/migrate/hold.ts";
import { aJob, eventually, jobs, scene, startFleet } from "../support/index.ts";
import { berth, run } from "./kubectl.ts";
import { responseUrl } from "./response-url.ts";

// The tests follow one stack through its life, in order.

const SYSTEM = "kueue-system";
const NOWHERE = "https://127.0.0.1:1";
const control = { namespace: SYSTEM, name: CONTROL_CONFIG_MAP };
const sample = JSON.parse(readFileSync(new URL("../../events/deploy-crds.create.json", import.meta.url), "utf8"));

let fleet;
let manager;
/** What deploy-crds works with, for a deploy from this process. */
let installer;
/** While it holds, Berth hears of nothing. */
let isDeaf = false;
const as = (cluster, user) => new KubeClient(user, transportFor(parseUntrustedKubeconfig(cluster.kubeconfigFor(user))));

beforeAll(async () => {
  const intercept = { deliver: async (_target, _event, proceed) => isDeaf || proceed() };
  fleet = await startFleet({ proxies: true, schedules: false, intercept });
  manager = fleet.manager.client;
  const { stack } = (await manager.get(configMaps, control)).data;
  const parameters = parseParameters({});
  installer = { ...(await readInfo(manager)), manager: as(fleet.manager, "installer"), parameters, stack };
  await applyManifests(manager, managerRbac(SYSTEM, { carry: true }));
  for (const { name, client } of fleet.workers) {
    await applyManifests(client, workerRbac(SYSTEM, { carry: true }));
    await eventually(`${name} has its hook`, async () => (await names(client, validatingWebhooks)).length);
    await eventually("it is set", () => manager.patch(workerClusters, { name }, { spec: { carry: ["ConfigMap"] } }));
  }
});
afterAll(() => fleet?.stop());

const act = (payload) => fleet.invoke("deploy-crds", payload);
const names = async (client, type, options?) => (await client.listMetadata(type, options)).map(({ name }) => name);
const webhooksOn = async (client) => [
  ...(await names(client, mutatingWebhooks)),
  ...(await names(client, validatingWebhooks)),
];
const stored = () => Promise.all([mutatingWebhooks, validatingWebhooks].map((type) => manager.listMetadata(type)));

async function send(RequestType, fields = {}, serve = act) {
  const { url, answers } = await responseUrl();
  await serve({ ...sample, RequestType, StackId: installer.stack, ResponseURL: url, ...fields });
  return answers[0];
}

test("on a worker, Berth may write its own hook and what has its label, and nothing else", async () => {
  const [worker] = fleet.workers;
  const berths = as(worker, "runtime").with({ dryRun: true });
  const [own] = (await worker.client.list(validatingWebhooks)).items;
  const theirs = { namespace: "default", name: "theirs" };
  const marked = { [MARK.manager]: "any", [KUEUE.origin]: "multikueue" };
  await worker.client.create(validatingWebhooks, { metadata: { name: "theirs" } });
  await worker.client.create(jobs, aJob("default", "theirs", { queue: null, spec: { suspend: true } }));
  await worker.client.create(secrets, { metadata: theirs });
  const hookWith = (fields) => () =>
    berths.patch(validatingWebhooks, { name: own.metadata.name }, { webhooks: [{ ...own.webhooks[0], ...fields }] });
  const onSecrets = { apiGroups: [""], apiVersions: ["v1"], resources: ["secrets"], operations: ["CREATE"] };

  for (const write of [
    () => berths.delete(validatingWebhooks, { name: "theirs" }),
    () => berths.patch(validatingWebhooks, { name: "theirs" }, { metadata: { labels: marked } }),
    () => berths.create(validatingWebhooks, { metadata: { name: "gatekeeper", labels: marked } }),
    hookWith({ failurePolicy: "Fail" }),
    hookWith({ objectSelector: {} }),
    hookWith({ rules: [onSecrets] }),
    () => berths.delete(jobs, theirs),
    () => berths.patch(jobs, theirs, { metadata: { labels: marked } }),
    () => berths.create(jobs, aJob("default", "unlabelled")),
    () => berths.delete(secrets, theirs),
  ])
    await expect(write(), String(write)).rejects.toThrow(new RegExp(`403 .*'${WORKER_POLICY}'.* denied request`));
  await hookWith({ timeoutSeconds: 2 })();
  await berths.delete(validatingWebhooks, { name: own.metadata.name });
  await berths.create(jobs, aJob("default", "labelled", { labels: marked }));
  await worker.client.delete(validatingWebhooks, { name: "theirs" });

  await manager.create(mutatingWebhooks, { metadata: { name: "theirs" } });
  await expect(installer.manager.delete(mutatingWebhooks, { name: "theirs" })).rejects.toThrow("403");
  await manager.delete(mutatingWebhooks, { name: "theirs" });
});

test("an upgrade whose webhooks cannot be reached fails with the cause, and keeps those that work", async () => {
  const before = await stored();
  for (const [fault, cause] of [
    [{ apiUrl: NOWHERE }, /notify.*connection refused.*must reach https:\/\/127.0.0.1:1 /],
    [{ apiCaBundle: undefined }, /x509: certificate signed by unknown authority/],
    [{ apiUrl: `${installer.apiUrl}/stage` }, /could not find the requested resource/],
  ]) {
    const deploy = () => deployManager({ ...installer, ...fault }, MANAGER_BUNDLES, { probeMs: 0 });
    await expect(deploy()).rejects.toThrow(cause);
  }
  expect(await stored()).toEqual(before);
  expect((await manager.get(configMaps, control)).data.stack).toBe(installer.stack);
});

test("a write to the control ConfigMap between the installer's read and its own does not fail a request", async () => {
  let isRaced = false;
  const racing = new KubeClient("manager", async (request) => {
    if (request.method === "PATCH" && !isRaced) {
      isRaced = true;
      await manager.patch(configMaps, control, { metadata: { annotations: { raced: "true" } } });
    }
    return installer.manager.connection.transport(request);
  });
  expect([(await checkRemoval({ ...installer, manager: racing })).allowed, isRaced]).toEqual([true, true]);
});

const prepare = { ResourceProperties: { ...sample.ResourceProperties, Phase: "Prepare" } };

test("an upgrade's first resource applies CRDs and roles, and neither it nor its Delete touches a webhook", async () => {
  const before = await stored();
  const role = managerRbac(SYSTEM).find(({ kind }) => kind === "ClusterRole");
  const crd = { name: "logrequests.berth.dev" };
  await manager.patch(resourceOf(role), role.metadata, { rules: role.rules.slice(0, -1) });
  await manager.delete(crds, crd);
  await eventually("the CRD has gone", async () => !(await manager.get(crds, crd)));
  const { Status, PhysicalResourceId } = await send("Create", prepare);
  expect(Status).toBe("SUCCESS");
  expect(conditionOf(await manager.get(crds, crd), "Established").status).toBe("True");
  expect((await manager.get(resourceOf(role), role.metadata)).rules).toEqual(role.rules);
  expect(await send("Delete", { ...prepare, PhysicalResourceId })).toMatchObject({ Status: "SUCCESS" });
  expect(await stored()).toEqual(before);
});

/** A job with a ConfigMap of its own name, which is carried along. */
async function start(s, name, queue = "main") {
  await s.create(configMaps, { metadata: { name } });
  await s.submit(name, { queue, podSpec: { volumes: [{ name, configMap: { name } }] } });
  await s.running(name);
}

async function leftOn({ client }, { namespace }) {
  const copies = await client.listMetadata(jobs, { namespace });
  return {
    hooks: (await names(client, validatingWebhooks)).length,
    copies: copies.map(({ name }) => name),
    held: copies.filter(({ finalizers }) => finalizers?.includes(COPY_FINALIZER)).map(({ name }) => name),
    carried: await names(client, configMaps, { namespace, labelSelector: KUEUE.origin }),
  };
}

async function runCommand(lines, worker, which) {
  const command = lines.filter((line) => line.startsWith("kubectl"))[which];
  const env = { KUBECONFIG: worker.kubeconfig, KUBECACHEDIR: `${worker.kubeconfig}.cache` };
  expect(await run("sh", ["-c", command], undefined, env)).toMatchObject({ ok: true, err: "" });
}

test("a removal clears the workers, and its commands finish the work on one that cannot be reached", async () => {
  const s = await scene(fleet);
  const [near, far] = fleet.workers;
  await s.queue({ dispatch: [near.name] });
  await s.queue({ name: "far", dispatch: [far.name] });
  await Promise.all([start(s, "done"), start(s, "runs"), start(s, "unheard"), start(s, "away", "far")]);
  await s.endPods("done");
  await s.reaches("done", "Finished");
  const anothers = { labels: { [KUEUE.origin]: "multikueue" }, annotations: { [MARK.manager]: "another" } };
  for (const worker of [near, far]) {
    const { metadata, spec } = aJob(s.namespace, "anothers", { spec: { suspend: true } });
    await worker.client.create(jobs, { metadata: { ...metadata, ...anothers, finalizers: [COPY_FINALIZER] }, spec });
    await s.create(configMaps, { metadata: { name: "anothers", ...anothers } }, worker);
  }
  const { annotations } = (await s.job("done", near)).metadata;
  const { metadata, spec } = aJob(s.namespace, "renamed", { spec: { suspend: true } });
  const stamp = { labels: anothers.labels, annotations: { ...annotations, [MARK.cluster]: "former-name" } };
  await near.client
    .with({ fieldManager: "berth" })
    .create(jobs, { metadata: { ...metadata, ...stamp, finalizers: [COPY_FINALIZER] }, spec });
  expect(await leftOn(near, s)).toMatchObject({
    held: expect.arrayContaining(["renamed", "runs", "unheard"]),
    carried: ["anothers", "done", "runs", "unheard"],
  });

  fleet.proxies[far.name].cut();
  const { warnings } = await act({ action: "check-remove", force: true });
  expect(warnings[0]).toContain("Worker worker-2 cannot be cleared");
  isDeaf = true;
  await s.endPods("unheard");
  await eventually("it has ended", async () => conditionOf(await s.job("unheard", near), "Complete"));
  const { Status, Reason } = await send("Delete");
  isDeaf = false;
  expect([Status, Reason]).toEqual(["SUCCESS", expect.stringContaining("Worker worker-2 cannot be cleared")]);
  expect(await leftOn(near, s)).toEqual({
    hooks: 0,
    copies: ["anothers", "runs", "unheard"],
    held: ["anothers"],
    carried: ["anothers", "runs"],
  });

  const anothersAlone = { hooks: 0, copies: ["anothers"], held: ["anothers"], carried: ["anothers"] };
  expect(await leftOn(far, s)).toMatchObject({ hooks: 1, held: ["anothers", "away"] });
  await runCommand(warnings, far, 0);
  expect(await leftOn(far, s)).toMatchObject({ hooks: 0, copies: ["anothers", "away"], held: ["anothers"] });
  await runCommand(warnings, far, 1);
  expect(await leftOn(far, s)).toEqual(anothersAlone);
});

test("a first deploy that fails leaves no webhook, and its rollback succeeds whatever runs", async () => {
  const access = { manager, parameters: installer.parameters };
  const dispatched = { namespace: "default", name: "kueues" };
  await manager.create(workloads, {
    metadata: { ...dispatched, finalizers: [KUEUE.finalizer] },
    spec: { podSets: [{ template: {} }], active: false },
  });
  await manager.patchStatus(workloads, dispatched, { nominatedClusterNames: ["worker-1"] });
  await refuseNewJobs(access);
  const serve = (event) =>
    serveCustomResource(answerable.parse(event), 32_000, async () => ({ ...installer, apiUrl: NOWHERE }));

  expect(await send("Create", prepare)).toMatchObject({ Status: "SUCCESS" });
  const { Status, Reason, PhysicalResourceId } = await send("Create", {}, serve);
  expect([Status, Reason]).toEqual(["FAILED", expect.stringContaining("connection refused")]);
  const rollBack = async () => {
    expect(await send("Delete", { PhysicalResourceId })).toMatchObject({ Status: "SUCCESS" });
    return webhooksOn(manager);
  };
  expect([await webhooksOn(manager), await rollBack()]).toEqual([[], []]);
  expect(await names(manager, admissionPolicies)).toEqual([NOT_DEPLOYED_POLICY]);
  expect((await manager.getMetadata(workloads, dispatched)).finalizers).toEqual([KUEUE.finalizer]);
  expect((await manager.get(configMaps, control)).data.stack).toBe("none");

  // As a function leaves it that ran out of time just before its end.
  await deployManager(installer, MANAGER_BUNDLES);
  await manager.patch(configMaps, control, { data: { installing: installer.stack } });
  expect(await rollBack()).toEqual([]);

  // A second try that keeps the stack deletes the failed resource after it has made the new one.
  expect(await send("Create")).toMatchObject({ Status: "SUCCESS", PhysicalResourceId: "berth-install" });
  expect(await rollBack()).toEqual(["berth", "berth"]);
});

test("with another manager, Berth is taken off the old one, unless it is the same cluster or has jobs out", async () => {
  const old = fleet.workers[1];
  await deployManager({ ...installer, manager: old.client }, MANAGER_BUNDLES);
  const movedFrom = (kubeconfig, fields = {}) => {
    const OldResourceProperties = { Parameters: '{"manager":"ssm:old"}', Manager: `file:${kubeconfig}` };
    return send("Update", { PhysicalResourceId: "berth-install", OldResourceProperties, ...fields });
  };
  const out = { namespace: "default", name: "out" };
  await old.client.create(workloads, { metadata: out, spec: { podSets: [{ template: {} }] } });
  await old.client.patchStatus(workloads, out, { nominatedClusterNames: ["far"] });
  const refused = { Status: "FAILED", Reason: expect.stringMatching(/cannot leave ssm:old.*default\/out/) };
  expect([await movedFrom(old.kubeconfig, prepare), await movedFrom(old.kubeconfig)]).toMatchObject([refused, refused]);
  expect(await webhooksOn(old.client)).toEqual(["berth", "berth"]);

  await old.client.delete(workloads, out);
  const moved = { Status: "SUCCESS", PhysicalResourceId: "berth-install", Reason: "Berth is installed." };
  expect([await movedFrom(old.kubeconfig), await movedFrom(fleet.manager.kubeconfig)]).toMatchObject([moved, moved]);
  expect([await webhooksOn(old.client), await webhooksOn(manager)]).toEqual([[], ["berth", "berth"]]);
  const ofWorkers = ["", "-queued-jobs", "-queued-pods"].map((suffix) => WORKER_POLICY + suffix);
  expect(await names(old.client, admissionPolicies)).toEqual(ofWorkers);

  expect(await movedFrom(`${old.kubeconfig}.gone`)).toMatchObject({ Status: "SUCCESS" });
  const { warnings } = await act({ action: "deploy" });
  expect(warnings).toEqual([expect.stringMatching(/could not be taken off ssm:old.*kubectl delete/)]);
  expect(await act({ action: "deploy" })).not.toHaveProperty("warnings");
});

test("a worker that is forced to leave keeps nothing, and one that cannot be reached is named", async () => {
  const s = await scene(fleet);
  const [near, far] = fleet.workers;
  await fleet.handle("reconcile-cluster", { type: "ClusterChanged", name: near.name });
  await s.queue({ dispatch: [near.name] });
  await Promise.all([start(s, "done"), start(s, "runs")]);
  await s.endPods("done");
  await s.reaches("done", "Finished");
  const leave = (...words) => berth(["leave", ...words, "--force", "--kubeconfig", fleet.manager.kubeconfig]);
  expect(await leave(near.name, "--dry-run")).toMatchObject({ ok: true });
  expect(await leftOn(near, s)).toMatchObject({ hooks: 1, held: expect.arrayContaining(["runs"]) });
  expect(await leave(near.name)).toMatchObject({ ok: true, out: expect.stringMatching(/ConfigMap .*runs deleted/) });
  expect(await leftOn(near, s)).toEqual({ hooks: 0, copies: [], held: [], carried: [] });
  expect(await leave(far.name)).toMatchObject({
    ok: true,
    err: expect.stringMatching(/Worker worker-2 cannot be cleared.*\nberth: kubectl .*berth.dev\/outcome/),
  });
});
