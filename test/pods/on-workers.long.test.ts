import { afterAll, beforeAll, expect, test } from "vitest";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { applyManifests } from "../../lib/controllers/deploy-crds/manifest.ts";
import { grant, group, may } from "../../lib/controllers/deploy-crds/roles.ts";
import { configMaps, nodes, pods } from "../../lib/model/api/core.ts";
import { claimTemplates, deviceClasses, resourceSlices } from "../../lib/model/api/devices.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { managerManifests, workerManifests } from "../../lib/tools/cli/actions/membership.ts";
import { priority, waitsBecause } from "../dispatch/tools.ts";
import { aJob, jobs, startFleet } from "../support/index.ts";
import { aPod, aService, deployments, PREEMPTS } from "./builders.ts";
import { stage } from "./stage.ts";

const SYSTEM = "kueue-system";
let fleet;
beforeAll(async () => {
  fleet = await startFleet({ proxies: true, params: { workerLostTimeout: "2s" } });
});
afterAll(() => fleet?.stop());

async function inPlace(cpu, spec) {
  const s = await stage(fleet);
  const queue = await s.queue({ quota: { cpu }, spec });
  await Promise.all(s.workers.map((worker) => s.allowInPlace(worker, queue)));
  const [east, west] = s.workers;
  const named = async (name) =>
    (await s.workloads()).find(({ metadata }) => metadata.annotations[MARK.job].endsWith(`/${name}`));
  return { ...s, east, west, named };
}

test("a Deployment on one worker, a group on another and a Job from the manager share a quota, and priority preempts across them", async () => {
  const s = await inPlace("5", PREEMPTS);
  await s.create(deployments, aService("serve", 2), s.east);
  const middle = await priority(s, 50);
  for (const name of ["a", "b"]) await s.create(pods, aPod(name, { group: "ring", size: 2, labels: middle }), s.west);
  await Promise.all([s.has("serve", 2, 0, s.east), s.has("ring", 2, 0, s.west)]);
  expect((await s.named("ring")).status.clusterName).toBe(s.west.name);
  await s.submit("wide", { pods: 2 });
  await waitsBecause(s, "wide", /more than is free/);

  await s.submit("urgent", { pods: 4, labels: await priority(s, 100) });
  await s.running("urgent");
  await Promise.all([s.has("ring", 0, 0, s.west), s.has("serve", 1, 1, s.east)]);

  await s.create(pods, aPod("top", { cpu: "5", labels: await priority(s, 200) }), s.west);
  await Promise.all([s.has("top", 1, 0, s.west), s.gone("urgent"), s.has("serve", 0, 2, s.east)]);
  await s.end("top", "Succeeded", s.west);
  await s.running("urgent");
});

test("a Job that is made on a worker runs there, is suspended by a preemptor, and finishes its Workload", async () => {
  const s = await inPlace("1", PREEMPTS);
  expect((await s.create(jobs, aJob(s.namespace, "own"), s.west)).spec).toMatchObject({ suspend: true });
  const live = (count) =>
    s.eventually(`it has ${count} pods`, async () => (await s.livePods("own", s.west)).length === count);
  await live(1);
  await s.submit("urgent", { labels: await priority(s, 100) });
  await live(0);
  await s.endPods("urgent");
  await live(1);
  await s.end((await s.livePods("own", s.west))[0].metadata.name, "Succeeded", s.west);
  await s.eventually("it is finished", async () => (await s.named("own")).metadata.labels[MARK.finished]);
  await s.remove(jobs, "own", s.west);
  await s.eventually("its Workload is gone", async () => !(await s.named("own")));
});

test("a worker charges only the queues that it is allowed, and its tenants cannot let themselves in", async () => {
  const s = await inPlace("1");
  await s.queue({ name: "other" });
  const elsewhere = aPod("thief", { labels: { [KUEUE.queueName]: "other" } });
  await expect(s.create(pods, elsewhere, s.east)).rejects.toThrow("may not be charged to ClusterQueue");

  const { namespace } = s;
  const rules = [may(["get", "patch"], "", ["pods", "pods/resize"]), may(["get", "patch"], "batch", ["jobs"])];
  await applyManifests(s.east.client, grant({ name: "tenant", namespace }, [group("tenants")], rules));
  const identity = { "impersonate-user": "tenant", "impersonate-group": "tenants" };
  const { transport } = s.east.client.connection;
  const client = new KubeClient("tenant", (sent) => transport({ ...sent, headers: { ...sent.headers, ...identity } }));
  await s.create(pods, aPod("big", { cpu: "2" }), s.east);
  await s.create(jobs, aJob(namespace, "big", { pods: 2 }), s.east);
  const tries = (resource, patch) => s.edit(resource, "big", patch, { client });
  await s.eventually("the role holds", () => tries(pods, { metadata: { labels: { mine: "yes" } } }));
  await expect(tries(pods, { spec: { schedulingGates: null } })).rejects.toThrow("Only Berth starts a queued pod");
  await expect(tries(pods, { metadata: { labels: { [KUEUE.managed]: null } } })).rejects.toThrow("cannot be changed");
  await expect(tries(jobs, { spec: { suspend: false } })).rejects.toThrow("Only Berth starts a queued job");
});

test("a pod outlives the loss of its worker if its quota is still free when that returns", async () => {
  const s = await inPlace("1");
  await s.create(pods, aPod("notebook"), s.east);
  const [{ metadata }] = await s.has("notebook", 1, 0, s.east);
  const look = () => s.handle("reconcile-cluster", { type: "ClusterChanged", name: s.east.name });
  fleet.proxies[s.east.name].cut();
  try {
    await s.eventually("its quota is given back", () =>
      look().then(async () => !(await s.named("notebook")).status.admission),
    );
  } finally {
    fleet.proxies[s.east.name].restore();
  }
  await s.eventually("it has quota again", () => look().then(async () => (await s.named("notebook")).status.admission));
  expect((await s.has("notebook", 1, 0, s.east))[0].metadata.uid).toBe(metadata.uid);
});

test("an elastic Job's copy grows on its own worker when quota allows, and shrinks at once", async () => {
  const s = await stage(fleet);
  await s.queue({ quota: { cpu: "4" } });
  await s.submit("sweep", { annotations: { [KUEUE.elasticJob]: "true" }, spec: { parallelism: 2, completions: 100 } });
  const worker = await s.running("sweep");
  const { uid } = (await s.job("sweep", worker)).metadata;
  const live = (count) =>
    s.eventually(`it has ${count} pods`, async () => (await s.livePods("sweep", worker)).length === count);
  await s.submit("other", { pods: 2 });
  await s.running("other");
  await s.edit(jobs, "sweep", { spec: { parallelism: 4 } });
  await s.reaches("sweep", "berth.dev/Growing");
  expect((await s.job("sweep", worker)).spec.parallelism).toBe(2);
  await s.endPods("other");
  await live(4);
  await s.submit("next", { pods: 3 });
  await s.edit(jobs, "sweep", { spec: { parallelism: 1 } });
  await Promise.all([live(1), s.running("next")]);
  expect((await s.job("sweep", worker)).metadata.uid).toBe(uid);
});

test("claimed devices count against quota, lead to the worker whose ResourceSlices have them, and their template travels", async () => {
  const s = await stage(fleet);
  const mappings = [{ name: "example.com/gpu", deviceClassNames: ["gpu.example.com"] }];
  const data = { [KUEUE.configKey]: JSON.stringify({ resources: { deviceClassMappings: mappings } }) };
  await s.create(configMaps, { metadata: { namespace: SYSTEM, name: KUEUE.configMap }, data });
  for (const [worker, type] of [
    [s.workers[0], "nic"],
    [s.workers[1], "gpu"],
  ]) {
    const { metadata } = await s.create(nodes, { metadata: { name: "node" } }, worker);
    const allocatable = { cpu: "8", pods: "10" };
    await worker.client.patchStatus(nodes, metadata, { allocatable, conditions: [{ type: "Ready", status: "True" }] });
    const expression = "device.driver == 'example.com' && device.attributes['example.com'].type == 'gpu'";
    await s.create(
      deviceClasses,
      { metadata: { name: "gpu.example.com" }, spec: { selectors: [{ cel: { expression } }] } },
      worker,
    );
    const devices = ["a", "b", "c", "d"].map((name) => ({ name, attributes: { type: { string: type } } }));
    const spec = {
      driver: "example.com",
      nodeName: "node",
      pool: { name: "node", generation: 1, resourceSliceCount: 1 },
      devices,
    };
    await s.create(resourceSlices, { metadata: { name: "node" }, spec }, worker);
    await s.handle("reconcile-cluster", { type: "ClusterChanged", name: worker.name });
  }
  await s.queue({ quota: { cpu: "8", "example.com/gpu": "3" } });
  const template = (name, deviceClassName) =>
    s.create(claimTemplates, {
      metadata: { name },
      spec: { spec: { devices: { requests: [{ name: "gpu", exactly: { deviceClassName, count: 2 } }] } } },
    });
  const claiming = (name) => ({ podSpec: { resourceClaims: [{ name: "gpu", resourceClaimTemplateName: name }] } });
  await Promise.all([template("two", "gpu.example.com"), template("unmapped", "fpga.example.com")]);
  await expect(s.submit("odd", claiming("unmapped"))).rejects.toThrow(
    "no queue counts the DeviceClass fpga.example.com",
  );

  await s.submit("train", claiming("two"));
  expect(await s.running("train")).toBe(s.workers[1]);
  expect((await s.workload("train")).status.admission.podSetAssignments[0].resourceUsage).toEqual({
    cpu: "1",
    "example.com/gpu": "2",
  });
  expect(
    (await s.workers[1].client.get(claimTemplates, { namespace: s.namespace, name: "two" })).spec.spec.devices.requests,
  ).toHaveLength(1);
  await s.submit("behind", claiming("two"));
  await waitsBecause(s, "behind", /2 example.com\/gpu, more than is free/);
});

test("a manager that is one of its own workers runs a copy beside its job, and the pods that are made on it", async () => {
  const s = await stage(fleet);
  const member = { name: "hq", namespace: SYSTEM, isManager: true };
  await applyManifests(s.manager.client, [...workerManifests(member), ...managerManifests(member)]);
  await s.queue({ name: "default", quota: { cpu: "2" }, dispatch: ["hq"] });
  await s.submit("train", { queue: "default" });
  const copy = await s.eventually("its copy has a pod", async () => {
    const { items } = await s.manager.client.list(jobs, { namespace: s.namespace, labelSelector: KUEUE.origin });
    return items[0] && (await s.livePods(items[0].metadata.name, s.manager))[0];
  });
  const labels = { [KUEUE.queueName]: "default" };
  for (const name of ["first", "second"]) await s.create(pods, aPod(name, { labels }));
  await Promise.all([s.has("first", 1, 0), waitsBecause(s, "second", /more than is free/)]);
  expect((await s.workload("first")).status.clusterName).toBe("hq");
  await s.end(copy.metadata.name, "Succeeded");
  await Promise.all([s.jobReaches("train", "Complete"), s.has("second", 1, 0)]);
});

// It ends Berth on this fleet, so it comes last.
test("after Berth is removed no pod is gated or undeletable, on the manager or on a worker", async () => {
  const s = await inPlace("1");
  await s.queue({ name: "here", quota: { cpu: "1" }, dispatch: false });
  const places = [
    [s.east, "main"],
    [s.manager, "here"],
  ];
  for (const [cluster, queue] of places) {
    for (const name of ["runs", "waits"])
      await s.create(pods, aPod(name, { labels: { [KUEUE.queueName]: queue, app: "all" } }), cluster);
    await s.has("all", 1, 1, cluster);
  }
  await s.invoke("deploy-crds", { action: "remove", force: true });
  for (const [cluster] of places) {
    expect((await s.has("all", 2, 0, cluster)).map(({ metadata }) => metadata.finalizers)).toEqual([
      undefined,
      undefined,
    ]);
    expect((await s.create(pods, aPod("later"), cluster)).spec.schedulingGates).toBeUndefined();
  }
});
