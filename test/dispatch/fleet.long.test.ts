import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { installCrds } from "../../lib/controllers/deploy-crds/install.ts";
import { applyManifests, resourceOf } from "../../lib/controllers/deploy-crds/manifest.ts";
import { managerRbac, workerRbac } from "../../lib/controllers/deploy-crds/rbac.ts";
import { validatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { conditionOf, holds } from "../../lib/model/api/conditions.ts";
import { configMaps, namespaces, pods, secrets } from "../../lib/model/api/core.ts";
import { localQueues, multiKueueClusters } from "../../lib/model/api/kueue.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { KUEUE, MARK, OPTION } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { aJob, eventually, jobs, scene, startFleet } from "../support/index.ts";
import { addNode } from "./nodes.ts";
import { patchWorkload, pinned, waitsBecause } from "./tools.ts";

// These tests change whole workers and the whole manager, so they have a fleet to themselves. Its schedules are off:
// whatever a test does not invoke happens by events alone.

let fleet;
/** Not the default, so that whatever ignores the parameter `namespace` fails here. */
const SYSTEM = "batch-system";
const NAMES = ["worker-1", "worker-2", "worker-3"];
const look = (name) => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name });
const record = (name) => fleet.manager.client.get(workerClusters, { name });
const setWorker = (name, spec) => fleet.manager.client.patch(workerClusters, { name }, { spec });
const lostAfter = (timeout) => ({ annotations: { [OPTION.workerLostTimeout]: timeout } });
const uidOn = async (s, name, worker) => (await s.job(name, worker))?.metadata.uid;

/** Changes the link to a worker, and returns once Berth knows. */
async function link(name, state) {
  fleet.proxies[name][state]();
  await eventually(`${name} is seen as ${state}`, async () => {
    await fleet.manager.client.patch(
      workerClusters,
      { name },
      { metadata: { annotations: { link: `${state}-${Date.now()}` } } },
    );
    return eventually("", async () => holds(await record(name), "Reachable") === (state === "restore"), 8);
  });
}

beforeAll(async () => {
  fleet = await startFleet({
    workers: 3,
    proxies: true,
    schedules: false,
    params: { namespace: SYSTEM, metrics: "true" },
  });
});
afterAll(() => fleet?.stop());
beforeEach(async () => {
  const spec = {
    cordoned: null,
    drain: null,
    properties: null,
    autoscaled: null,
    carry: null,
    createNamespaces: null,
    protocol: "Auto",
  };
  for (const name of NAMES) {
    await setWorker(name, spec);
    await fleet.manager.client.patchStatus(workerClusters, { name }, { cooldowns: null });
  }
  await Promise.all(NAMES.map((name) => link(name, "restore")));
});

/** A queue over the first two workers, of which the first is cheaper. */
async function twoWorkers(request) {
  const s = await scene(fleet);
  await setWorker("worker-1", { properties: { cost: "1" } });
  await setWorker("worker-2", { properties: { cost: "2" } });
  await s.queue({ dispatch: ["worker-1", "worker-2"], ...request });
  return [s, ...s.workers];
}

describe("a worker that is out of reach", () => {
  test("and hangs holds up no job that another can run", async () => {
    const [s] = await twoWorkers();
    fleet.proxies["worker-1"].hang();
    await s.submit("urgent");
    expect((await s.running("urgent")).name).toBe("worker-2");
  });

  test("keeps its jobs for less than the timeout, counted from the first failed contact, and is cleaned when it returns", async () => {
    const [s, first] = await twoWorkers(lostAfter("1m"));
    await Promise.all(["kept", "stopped"].map((name) => s.submit(name).then(() => s.running(name))));
    const uid = await uidOn(s, "kept", first);
    const { metadata, status } = await s.reaches("kept", "Admitted");
    const longAgo = status.conditions.map((each) => ({
      ...each,
      lastTransitionTime: toTimestamp(Date.now() - 600_000),
    }));
    await s.manager.client.patchStatus(workloads, { ...metadata, resourceVersion: "" }, { conditions: longAgo });

    await link("worker-1", "cut");
    expect(Date.parse((await record("worker-1")).status.lostSince)).toBeGreaterThan(Date.now() - 60_000);
    await patchWorkload(s, "stopped", { spec: { active: false } });
    expect(holds(await s.reaches("stopped", "Evicted"), "QuotaReserved")).toBe(true);
    await link("worker-1", "restore");
    await s.reaches("stopped", "QuotaReserved", "False");
    expect([await s.copies("stopped"), await uidOn(s, "kept", first)]).toEqual([[], uid]);
  });

  test("for want of its Secret loses its jobs to another, unless they say never; its old copies go when it returns", async () => {
    const [s, first, second] = await twoWorkers(lostAfter("1s"));
    await s.submit("moved");
    await s.submit("patient", lostAfter("never"));
    await Promise.all(["moved", "patient"].map(s.running));
    const key = { namespace: SYSTEM, name: "worker-1" };
    const { data } = await s.manager.client.get(secrets, key);
    await s.manager.client.delete(secrets, key);
    try {
      await look("worker-1");
      await eventually("it runs on the other", () => s.livePods("moved", second).then((found) => found.length));
      expect(conditionOf(await s.workload("moved"), "berth.dev/LeftCluster").reason).toBe("WorkerLost");
      expect((await s.workload("patient")).status.clusterName).toBe("worker-1");
    } finally {
      await s.manager.client.create(secrets, { metadata: key, data });
    }
    await look("worker-1");
    await eventually("the old copy is gone", async () => !(await s.job("moved", first)));
    expect(await s.copies("patient")).toEqual([first]);
  });

  test("and returns has its copies taken back as they run, and their results too", async () => {
    const [s, first] = await twoWorkers(lostAfter("1s"));
    const names = ["survivor", "done"];
    await Promise.all(names.map((name) => s.submit(name, pinned("worker-1")).then(() => s.running(name))));
    const uids = await Promise.all(names.map((name) => uidOn(s, name, first)));
    await link("worker-1", "cut");
    await Promise.all(names.map((name) => s.reaches(name, "QuotaReserved", "False")));
    await s.endPods("done");
    await eventually("it completes there", async () => holds(await s.job("done", first), "Complete"));

    await link("worker-1", "restore");
    await Promise.all([
      s.reaches("survivor", "Admitted"),
      s.reaches("done", "Finished"),
      s.jobReaches("done", "Complete"),
    ]);
    await s.endPods("survivor");
    await s.jobReaches("survivor", "Complete");
    expect(await Promise.all(names.map((name) => uidOn(s, name, first)))).toEqual(uids);
  });

  test("and returns with a result gives it to no later job of that name", async () => {
    const [s, first] = await twoWorkers(lostAfter("1s"));
    await s.submit("train", pinned("worker-1"));
    await s.running("train");
    await link("worker-1", "cut");
    const { metadata } = await s.reaches("train", "QuotaReserved", "False");
    await s.endPods("train");
    await eventually("it completes there", async () => holds(await s.job("train", first), "Complete"));
    const key = { namespace: s.namespace, name: metadata.name };
    await s.manager.client.patch(workloads, key, { metadata: { finalizers: ["example.com/slow"] } });
    await s.manager.client.delete(jobs, { namespace: s.namespace, name: "train" });
    await s.submit("train", pinned("worker-3"));

    await link("worker-1", "restore");
    await s.gone("train");
    expect(holds(await s.job("train"), "Complete")).toBe(false);
    await s.manager.client.patch(workloads, key, { metadata: { finalizers: null } });
  });

  test("because both its objects were deleted loses its jobs to another", async () => {
    const [s, first, second] = await twoWorkers(lostAfter("1s"));
    await s.submit("moved");
    expect(await s.running("moved")).toBe(first);
    await s.reaches("moved", "Admitted");
    const key = { name: "worker-1" };
    const { spec } = await s.manager.client.get(multiKueueClusters, key);
    await s.manager.client.delete(multiKueueClusters, key);
    await s.manager.client.delete(workerClusters, key);
    try {
      await eventually("it runs on the other", () => s.livePods("moved", second).then((found) => found.length));
    } finally {
      await s.manager.client.create(multiKueueClusters, { metadata: key, spec });
    }
    await eventually("the old copy is gone", () => look("worker-1").then(async () => !(await s.job("moved", first))));
  });

  test("together with all the others is not declared lost", async () => {
    const [s] = await twoWorkers(lostAfter("0"));
    await s.submit("safe");
    await s.running("safe");
    await Promise.all(["worker-2", "worker-3"].map((name) => link(name, "cut")));
    await link("worker-1", "cut");
    const { lostSince } = (await record("worker-1")).status;
    await eventually("the timeout has passed", () => Date.now() > Date.parse(lostSince));
    await fleet.manager.client.patch(
      workerClusters,
      { name: "worker-1" },
      { metadata: { annotations: { link: "again" } } },
    );
    await Promise.all([look("worker-1"), fleet.invoke("sweep")]);
    expect((await s.workload("safe")).status.clusterName).toBe("worker-1");
    const log = readFileSync(join(fleet.directory, "logs", "sweep.log"), "utf8");
    const latest = (metric) => [...log.matchAll(new RegExp(`"${metric}":(\\d+)`, "g"))].at(-1)?.[1];
    expect(["AllWorkersLost", "UnreachableWorkers", "ReservingWorkloads"].map(latest)).toEqual(["1", "3", "1"]);
  });

  test("stops a leased job by itself, which is requeued and has not failed", async () => {
    const [s, first] = await twoWorkers({ ...lostAfter("never") });
    const leased = (seconds, spec) => ({ annotations: { [OPTION.runLease]: `${seconds}s` }, spec });
    await s.submit("renewed", leased(600, { activeDeadlineSeconds: 601 }));
    await s.submit("own-deadline", leased(600, { activeDeadlineSeconds: 1 }));
    await s.submit("lapsing", leased(5));
    await s.running("renewed");
    expect((await s.job("renewed", first)).spec.activeDeadlineSeconds).toBe(600);
    await s.jobReaches("own-deadline", "Failed");
    await s.running("lapsing");

    await link("worker-1", "cut");
    const uid = await uidOn(s, "lapsing", first);
    await eventually("the worker stops it", async () => holds(await s.job("lapsing", first), "Failed"));
    await link("worker-1", "restore");
    await eventually("it runs again", async () => (await uidOn(s, "lapsing", await s.running("lapsing"))) !== uid);
    expect(conditionOf(await s.workload("lapsing"), "berth.dev/LeftCluster").reason).toBe("LeaseLapsed");
    expect(holds(await s.job("lapsing"), "Failed")).toBe(false);
    await eventually("the other's lease has grown to its own deadline", () =>
      s.invoke("renew-leases").then(async () => (await s.job("renewed", first)).spec.activeDeadlineSeconds === 601),
    );
  });
});

test("a worker that does not let Berth install its hook is polled, and its results still come back", async () => {
  const s = await scene(fleet);
  const [first] = s.workers;
  const comesTo = (mode) =>
    eventually(`its mode is ${mode}`, async () => {
      await look("worker-1");
      return (await record("worker-1")).status.mode === mode;
    });
  const role = workerRbac(SYSTEM).find(({ kind }) => kind === "ClusterRole");
  const allow = (rules) => first.client.patch(resourceOf(role), { name: role.metadata.name }, { rules });
  onTestFinished(() => allow(role.rules));
  await allow(role.rules.filter(({ resources }) => !resources.includes(validatingWebhooks.plural)));
  await comesTo("Poll");
  expect(conditionOf(await record("worker-1"), "Hooked")).toMatchObject({ status: "False", reason: "CannotInstall" });
  for (const hook of await first.client.listMetadata(validatingWebhooks))
    await first.client.delete(validatingWebhooks, { name: hook.name });

  await s.queue({ dispatch: ["worker-1"] });
  await s.submit("unheard");
  await s.endPods("unheard");
  await eventually("it completes there", async () => holds(await s.job("unheard", first), "Complete"));
  await look("worker-1");
  await Promise.all([s.jobReaches("unheard", "Complete"), s.reaches("unheard", "Finished")]);

  await allow(role.rules);
  await comesTo("Hook");
});

test("collectUnmarked has the collector take copies that name no manager, unless their Workload exists", async () => {
  const s = await scene(fleet);
  const [first] = s.workers;
  await s.create(workloads, { metadata: { name: "known" }, spec: { podSets: [{ template: {} }] } });
  const plant = (name, labels, annotations) => {
    const request = { labels: { [KUEUE.origin]: "multikueue", ...labels }, annotations, spec: { suspend: true } };
    return s.create(jobs, aJob(s.namespace, name, request), first);
  };
  await plant("unmarked", { [KUEUE.prebuiltWorkload]: "vanished" });
  await plant("in-use", { [KUEUE.prebuiltWorkload]: "known" });
  await plant("other-origin", { [KUEUE.origin]: "elsewhere" });
  await plant("other-manager", {}, { [MARK.manager]: "another" });
  const set = (collectUnmarked) =>
    s.manager.client.patch(configMaps, { namespace: SYSTEM, name: "berth-control" }, { data: { collectUnmarked } });
  const spared = async () => {
    await s.invoke("collect-garbage");
    const found = await first.client.listMetadata(jobs, { namespace: s.namespace });
    return found.filter(({ deletionTimestamp }) => !deletionTimestamp).map(({ name }) => name);
  };

  expect(await spared()).toContain("unmarked");
  onTestFinished(() => set(null));
  await set("true");
  expect(await spared()).toEqual(["in-use", "other-manager", "other-origin"]);
});

test("a cordon keeps running jobs and takes no new ones, and a drain moves them", async () => {
  const [s, first, second] = await twoWorkers();
  await s.submit("old");
  expect(await s.running("old")).toBe(first);
  await setWorker("worker-1", { cordoned: true });
  await s.submit("new");
  expect([await s.running("new"), await s.running("old")]).toEqual([second, first]);
  await setWorker("worker-1", { drain: true });
  await eventually("it has moved", async () => (await s.running("old")) === second);
  expect(await s.copies("old")).toEqual([second]);
});

test("pods that stay unschedulable move their job on, and that worker cools down for the shape", async () => {
  const [s, first, second] = await twoWorkers({ annotations: { [OPTION.startTimeout]: "1s" } });
  await s.submit("stuck");
  const [{ metadata }] = await s.livePods("stuck", await s.running("stuck"));
  const conditions = [
    { type: "PodScheduled", status: "False", reason: "Unschedulable", message: "0/0 nodes are available" },
  ];
  await first.client.patchStatus(pods, { ...metadata, resourceVersion: "" }, { conditions });
  await eventually("it has moved", () => look("worker-1").then(() => s.job("stuck", second)));
  expect(conditionOf(await s.workload("stuck"), "berth.dev/LeftCluster").message).toContain("0/0 nodes are available");
  await s.submit("alike");
  await s.submit("unlike", { requests: { cpu: "2" } });
  expect([await s.running("alike"), await s.running("unlike")]).toEqual([second, first]);
});

test("a worker that opts in gets the namespace, ConfigMaps and Secrets, which go with their last user", async () => {
  const s = await scene(fleet);
  const [first] = s.workers;
  await applyManifests(first.client, workerRbac(SYSTEM, { carry: true, createNamespaces: true }));
  await applyManifests(s.manager.client, managerRbac(SYSTEM, { carry: true }));
  await setWorker("worker-1", { carry: ["ConfigMap", "Secret"], createNamespaces: true });
  const clusterQueue = await s.queue({ dispatch: ["worker-1"] });
  const namespace = `${s.namespace}-new`;
  await s.manager.client.create(namespaces, { metadata: { name: namespace } });
  await s.create(localQueues, { metadata: { namespace, name: "main" }, spec: { clusterQueue } });
  const key = (name) => ({ namespace, name });
  await s.create(secrets, { metadata: key("token"), stringData: { value: "s3cret" } });
  for (const name of ["settings", "theirs"])
    await s.create(configMaps, { metadata: key(name), data: { from: "manager" } });
  const submit = async (name, ...mounted) => {
    const volumes = [
      { name: "token", secret: { secretName: "token" } },
      ...mounted.map((each) => ({ name: each, configMap: { name: each } })),
    ];
    await s.create(jobs, aJob(namespace, name, { podSpec: { volumes } }));
    await eventually(`${name} starts`, async () => (await first.client.get(jobs, key(name))).spec.suspend === false);
  };
  const carried = async () => {
    await s.invoke("collect-garbage");
    const found = await Promise.all([secrets, configMaps].map((type) => first.client.list(type, { namespace })));
    return Object.fromEntries(
      found.flatMap(({ items }) => items.map(({ metadata, data }) => [metadata.name, Object.values(data)[0]])),
    );
  };

  await submit("one", "settings");
  await first.client.create(configMaps, { metadata: key("theirs"), data: { from: "worker" } });
  await submit("two", "theirs");
  expect(await carried()).toEqual({ token: btoa("s3cret"), settings: "manager", theirs: "worker" });
  for (const [name, left] of [
    ["one", ["token", "theirs"]],
    ["two", ["theirs"]],
  ]) {
    await s.manager.client.delete(jobs, key(name));
    await eventually(`${name} is gone`, async () => !(await first.client.get(jobs, key(name))));
    expect(Object.keys(await carried())).toEqual(left);
  }
});

test("a worker whose Kueue declines or evicts a job hands it to the next", async () => {
  const s = await scene(fleet);
  const [first, , third] = s.workers;
  // The test plays the worker's Kueue, by writing the status of the Workload that it is offered.
  await installCrds(third.client, ["kueue"]);
  await setWorker("worker-3", { protocol: "Kueue", properties: { cost: "0" } });
  await eventually("it is known to run Kueue", async () => (await record("worker-3")).status.protocol === "Kueue");
  await s.queue({ dispatch: ["worker-3", "worker-1"] });
  const offerOf = (name) =>
    eventually(`${name} is offered`, async () => third.client.get(workloads, (await s.workload(name)).metadata));
  const reply = async (name, type, status, message = "", reason = "Pending") => {
    const conditions = [{ type, status, reason, message, lastTransitionTime: toTimestamp(Date.now()) }];
    await third.client.patchStatus(
      workloads,
      { ...(await offerOf(name)).metadata, resourceVersion: "" },
      { conditions },
    );
  };
  const prebuiltOf = async (name) => (await s.job(name, third)).metadata.labels[KUEUE.prebuiltWorkload];
  const queueOf = async (name) => (await s.job(name, third)).metadata.labels[KUEUE.queueName];

  await setWorker("worker-1", { cordoned: true });
  await s.submit("oversized");
  await reply("oversized", "QuotaReserved", "False", "request (1) > maximum capacity (0)");
  await waitsBecause(s, "oversized", /worker-3.*maximum capacity/);
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "oversized" });

  for (const reason of ["Misconfigured", "Suspended"]) {
    const name = reason.toLowerCase();
    await s.submit(name);
    await reply(name, "QuotaReserved", "False", "ClusterQueue team is inactive", reason);
    await waitsBecause(s, name, /worker-3.*ClusterQueue team is inactive/);
    await s.gone(name);
    expect([holds(await s.workload(name), "QuotaReserved"), holds(await s.job(name), "Failed")]).toEqual([
      false,
      false,
    ]);
    await s.manager.client.delete(jobs, { namespace: s.namespace, name });
  }

  await s.submit("declined");
  await reply("declined", "QuotaReserved", "False", "insufficient unused quota");
  await eventually("it waits there", async () => (await s.workload("declined")).status.admissionChecks[0].message);
  await setWorker("worker-1", { cordoned: false });
  expect(await s.running("declined")).toBe(first);
  await eventually(
    "its offer is withdrawn",
    async () => !(await third.client.list(workloads, { namespace: s.namespace })).items.length,
  );

  await s.submit("evicted");
  await reply(
    "evicted",
    "QuotaReserved",
    "False",
    "insufficient unused quota. Pending the preemption of 1 workload(s)",
  );
  const { metadata } = await s.workload("evicted");
  await s.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload: metadata.name });
  expect(await s.copies("evicted")).toEqual([third]);
  expect(await prebuiltOf("evicted")).not.toBe(metadata.name);
  expect(await queueOf("evicted")).toBeUndefined();
  await reply("evicted", "Admitted", "True");
  await eventually("the copy names its Workload", async () => (await prebuiltOf("evicted")) === metadata.name);
  expect(await queueOf("evicted")).toBe("main");
  await reply("evicted", "Evicted", "True", "Preempted there");
  await eventually(
    "it has left",
    async () => conditionOf(await s.workload("evicted"), "berth.dev/LeftCluster").reason === "EvictedByWorker",
  );
  expect(await s.running("evicted")).toBe(first);
  await eventually("its offer is withdrawn", async () => !(await third.client.get(workloads, metadata)));
});

describe("the Configuration, read with no redeploy", () => {
  const configure = (s, configuration) =>
    s.create(configMaps, {
      metadata: { namespace: SYSTEM, name: KUEUE.configMap },
      data: { [KUEUE.configKey]: JSON.stringify(configuration) },
    });

  test("holds jobs that name no queue, changes what is charged, names ignored keys and expires finished Workloads", async () => {
    const s = await scene(fleet);
    await configure(s, {
      manageJobsWithoutQueueName: true,
      managedJobsNamespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": s.namespace } },
      resources: {
        excludeResourcePrefixes: ["memory"],
        transformations: [{ input: "example.com/slice", strategy: "Replace", outputs: { cpu: 2 } }],
      },
      objectRetentionPolicies: { workloads: { afterFinished: "0s" } },
      leaderElection: { leaderElect: true },
    });
    await s.queue();
    await s.submit("unnamed", { queue: null, requests: { memory: "1Gi", "example.com/slice": "2" } });
    await waitsBecause(s, "unnamed", /names no queue/);
    await s.manager.client.patch(
      jobs,
      { namespace: s.namespace, name: "unnamed" },
      { metadata: { labels: { [KUEUE.queueName]: "main" } } },
    );
    expect((await s.reaches("unnamed", "Admitted")).status.admission.podSetAssignments[0].resourceUsage).toEqual({
      cpu: "4",
    });
    const control = { namespace: SYSTEM, name: "berth-control" };
    await eventually(
      "the key is named",
      async () => (await s.manager.client.get(configMaps, control)).data.ignoredConfiguration === "leaderElection",
    );
    await s.endPods("unnamed");
    await s.jobReaches("unnamed", "Complete");
    await eventually("its Workload has expired", () =>
      s.invoke("sweep").then(async () => !(await s.workload("unnamed"))),
    );
  });

  test("requeues a job whose pods are not ready in time, with a backoff, and then gives up", async () => {
    const s = await scene(fleet);
    await s.queue({ dispatch: false });
    await configure(s, {
      waitForPodsReady: { timeout: "2s", requeuingStrategy: { backoffLimitCount: 1, backoffBaseSeconds: 1 } },
    });
    await s.submit("unready");
    const { status } = await eventually("it is deactivated", async () => {
      const workload = await s.workload("unready");
      return conditionOf(workload, "Requeued").reason === "DeactivatedDueToRequeuingLimitExceeded" && workload;
    });
    expect(status.schedulingStats.evictions[0]).toEqual({
      reason: "PodsReadyTimeout",
      underlyingCause: "WaitForStart",
      count: 1,
    });
  });
});

// Last, because it leaves the workers with nodes.
test("40 one-GPU jobs at once over 8, 8 and 16 GPUs place exactly 8, 8 and 16, while 8 wait", async () => {
  const s = await scene(fleet);
  const gpus = { "nvidia.com/gpu": "8" };
  await Promise.all([0, 1, 2, 2].map((at, index) => addNode(s, s.workers[at], `gpu-${index}`, gpus)));
  await Promise.all(NAMES.map(look));
  await s.queue({ quota: { "nvidia.com/gpu": "100" }, spec: { queueingStrategy: "StrictFIFO" } });
  await s.submit("too-wide", { requests: { "nvidia.com/gpu": "9" } });
  expect(await waitsBecause(s, "too-wide", /No cluster can run/)).toMatch(/worker-1.*worker-3/);

  const names = Array.from({ length: 40 }, (_, index) => `gpu-${index}`);
  await Promise.all(names.map((name) => s.submit(name, { requests: { "nvidia.com/gpu": "1" } })));
  const started = () =>
    Promise.all(
      s.workers.map(async ({ client }) =>
        (await client.list(jobs, { namespace: s.namespace })).items.filter(
          ({ spec, status }) => !spec.suspend && !status.succeeded,
        ),
      ),
    );
  const waiting = async () =>
    (await s.manager.client.list(workloads, { namespace: s.namespace })).items.filter(
      (each) => conditionOf(each, "QuotaReserved")?.status === "False",
    );
  await eventually(
    "nine wait and the rest run",
    async () => (await waiting()).length === 9 && (await started()).flat().length >= 32,
  );
  const placed = await started();
  expect(placed.map((each) => each.length)).toEqual([8, 8, 16]);

  await s.endPods(placed[0][0].metadata.name);
  await eventually(
    "its room is used again at once",
    async () => (await waiting()).length === 8 && (await started())[0].length === 8,
  );
});
