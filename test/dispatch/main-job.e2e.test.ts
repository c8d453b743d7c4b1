import { expect, test } from "vitest";
import { resourceOf } from "../../lib/controllers/deploy-crds/manifest.ts";
import { conditionOf, holds } from "../../lib/model/api/conditions.ts";
import { namespaces, pods, secrets } from "../../lib/model/api/core.ts";
import { clusterQueues, localQueues, multiKueueClusters } from "../../lib/model/api/kueue.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { aJob, jobs, scene } from "../support/index.ts";
import { eventsOf, patchWorkload, priority, waitsBecause } from "./tools.ts";

test("a Job waits its turn, runs on one worker, and its result comes back", async () => {
  const s = await scene();
  const queue = await s.queue({ quota: { cpu: "1" } });
  const created = await s.submit("train", { labels: { "app.kubernetes.io/instance": "argo", team: "vision" } });
  expect(created.spec).toMatchObject({ suspend: true, managedBy: KUEUE.multiKueue });

  const worker = await s.running("train");
  expect(await s.copies("train")).toEqual([worker]);
  expect((await s.job("train", worker)).metadata.labels).toEqual({ team: "vision", [KUEUE.origin]: "multikueue" });
  expect((await s.reaches("train", "Admitted")).status.clusterName).toBe(worker.name);
  await s.eventually("the manager shows a pod", async () => (await s.job("train")).status.active === 1);
  expect((await s.manager.client.list(pods, { namespace: s.namespace })).items).toEqual([]);

  await s.submit("next");
  expect(await waitsBecause(s, "next", /cpu/)).toMatch(/\b1\b/);
  for (const [resource, key] of [
    [clusterQueues, { name: queue }],
    [localQueues, { namespace: s.namespace, name: "main" }],
  ]) {
    await s.eventually(`the ${resource.kind} counts`, async () => {
      const { status } = await s.manager.client.get(resource, key);
      expect(status).toMatchObject({
        admittedWorkloads: 1,
        pendingWorkloads: 1,
        flavorsUsage: [{ resources: [{ total: "1" }] }],
      });
      return true;
    });
  }

  await s.endPods("train");
  expect((await s.jobReaches("train", "Complete")).status.succeeded).toBe(1);
  expect(conditionOf(await s.reaches("train", "Finished"), "Finished").reason).toBe("Succeeded");
  await s.endPods("next", "Failed");
  await s.jobReaches("next", "Failed");
  expect(conditionOf(await s.reaches("next", "Finished"), "Finished").reason).toBe("Failed");
  await s.eventually("the Job's events tell its story", async () => {
    const reasons = (await eventsOf(s, "next")).map((line) => line.split(":")[0]);
    return ["Pending", "Started", "FinishedWorkload"].every((reason) => reasons.includes(reason));
  });
});

test("an Indexed Job shows its indexes, and after an eviction runs and is charged for them all again", async () => {
  const s = await scene();
  await s.queue();
  await s.submit("shards", { pods: 3, spec: { completionMode: "Indexed", backoffLimitPerIndex: 0, backoffLimit: 9 } });
  const worker = await s.running("shards");
  const [first, second] = await s.livePods("shards", worker);
  for (const [{ metadata }, phase] of [
    [first, "Succeeded"],
    [second, "Failed"],
  ])
    await worker.client.patchStatus(pods, { ...metadata, resourceVersion: "" }, { phase });
  await s.eventually(
    "two pods' quota is back",
    async () => (await s.workload("shards")).status.reclaimablePods[0].count === 2,
  );
  expect((await s.job("shards")).status).toMatchObject({ completedIndexes: "0", failedIndexes: "1" });
  await patchWorkload(s, "shards", { spec: { active: false } });
  await s.reaches("shards", "QuotaReserved", "False");

  await patchWorkload(s, "shards", { spec: { active: true } });
  expect(await s.livePods("shards", await s.running("shards"))).toHaveLength(3);
  await s.eventually("the manager shows the second copy", async () => (await s.job("shards")).status.active === 3);
  const [shown, { status }] = [(await s.job("shards")).status, await s.workload("shards")];
  expect([shown.succeeded, shown.failed, shown.completedIndexes ?? "", shown.failedIndexes ?? ""]).toEqual([
    1,
    1,
    "",
    "",
  ]);
  expect([status.admission.podSetAssignments[0].count, status.reclaimablePods ?? []]).toEqual([3, []]);
  await s.endPods("shards");
  expect((await s.jobReaches("shards", "Complete")).status).toMatchObject({ completedIndexes: "0-2", succeeded: 3 });
});

test("a CronJob's Job runs on a worker, and the CronJob learns of its success", async () => {
  const s = await scene();
  await s.queue();
  const { client } = s.manager;
  const key = { namespace: s.namespace, name: "yearly" };
  const cronJobs = resourceOf({ apiVersion: "batch/v1", kind: "CronJob", metadata: key });
  const { metadata, spec } = aJob(s.namespace, "");
  const jobTemplate = { metadata: { labels: metadata.labels }, spec };
  await s.create(cronJobs, { metadata: key, spec: { schedule: "@yearly", suspend: true, jobTemplate } });
  // Its controller makes up for a missed run at once.
  await client.patchStatus(cronJobs, key, { lastScheduleTime: "2020-01-01T00:00:00Z" });
  await client.patch(cronJobs, key, { spec: { suspend: false } });
  const { name } = await s.eventually("it makes a Job", async () => (await client.get(cronJobs, key)).status.active[0]);

  const worker = await s.running(name);
  expect(s.workers).toContain(worker);
  // The worker has no such owner, and would collect the copy as an orphan.
  expect((await s.job(name, worker)).metadata.ownerReferences).toBeUndefined();
  await s.endPods(name);
  await s.eventually("the success shows", async () => (await client.get(cronJobs, key)).status.lastSuccessfulTime);
});

test("a finished copy is kept for its logs, never runs again, and gives way to a new job of its name", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "1" }, dispatch: ["worker-1"] });
  await s.submit("once");
  const worker = await s.running("once");
  const { uid } = (await s.job("once", worker)).metadata;
  await s.endPods("once");
  const { metadata } = await s.reaches("once", "Finished");
  await s.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload: metadata.name });
  await s.invoke("collect-garbage");
  expect((await s.job("once", worker)).metadata.uid).toBe(uid);
  expect((await worker.client.list(pods, { namespace: s.namespace })).items).toHaveLength(1);

  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "once" });
  await s.submit("once", { spec: { ttlSecondsAfterFinished: 0 } });
  await s.running("once");
  const second = await s.job("once", worker);
  expect(second.metadata.uid).not.toBe(uid);
  expect(second.spec.ttlSecondsAfterFinished).toBeUndefined();
  await s.endPods("once");
  await s.eventually("its time to live removes it from the manager", async () => !(await s.job("once")));
  await s.gone("once");
});

test.each(["Background", "Foreground", "Orphan"])(
  "deleting a Job (%s) removes its copy and frees its quota",
  async (policy) => {
    const s = await scene();
    await s.queue({ quota: { cpu: "1" } });
    await s.submit("doomed");
    await s.running("doomed");
    await s.submit("next");
    await s.manager.client.delete(jobs, { namespace: s.namespace, name: "doomed" }, policy);
    await s.running("next");
    expect(await s.copies("doomed")).toEqual([]);
  },
);

test("quota is held until the pods are gone", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "1" }, spec: { preemption: { withinClusterQueue: "LowerPriority" } } });
  await s.submit("low", { labels: await priority(s, 1), spec: { backoffLimit: 3 } });
  const worker = await s.running("low");
  await s.endPods("low", "Failed");
  await s.eventually("the failure shows", async () => (await s.job("low")).status.failed === 1);
  // An ended pod is deleted at once, so the slow one is a pod with a finalizer that its Job owns.
  const { uid } = (await s.job("low", worker)).metadata;
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: "low", uid, blockOwnerDeletion: true }];
  const slow = { namespace: s.namespace, name: "slow" };
  const spec = { containers: [{ name: "main", image: "example.com/task" }] };
  await worker.client.create(pods, { metadata: { ...slow, ownerReferences, finalizers: ["example.com/slow"] }, spec });

  await s.submit("high", { labels: await priority(s, 9) });
  await s.eventually(
    "the slow pod is being deleted",
    async () => (await worker.client.get(pods, slow)).metadata.deletionTimestamp,
  );
  const victim = await s.workload("low");
  expect([holds(victim, "Evicted"), holds(victim, "QuotaReserved"), victim.status.clusterName]).toEqual([
    true,
    true,
    worker.name,
  ]);
  expect(await s.copies("high")).toEqual([]);

  await worker.client.patch(pods, slow, { metadata: { finalizers: null } });
  await s.endPods("high");
  // The second copy starts from zero, which the manager's Job must not show as a falling count.
  await s.endPods("low");
  expect((await s.jobReaches("low", "Complete")).status).toMatchObject({ failed: 1, succeeded: 1 });
});

test("a Workload can be stopped and resumed, and a claimed copy that is deleted is made again", async () => {
  const s = await scene();
  await s.queue();
  await s.submit("paused");
  await s.running("paused");
  await patchWorkload(s, "paused", { spec: { active: false } });
  await s.reaches("paused", "QuotaReserved", "False");
  expect(await s.copies("paused")).toEqual([]);
  const stopped = await s.job("paused");
  expect([stopped.spec.suspend, stopped.status.active]).toEqual([true, undefined]);

  await patchWorkload(s, "paused", { spec: { active: true } });
  const worker = await s.running("paused");
  const { uid } = (await s.job("paused", worker)).metadata;
  await worker.client.delete(jobs, { namespace: s.namespace, name: "paused" }, "Foreground");
  await s.eventually("another copy runs", async () => {
    const copy = await s.job("paused", worker);
    return copy.metadata.uid !== uid && !copy.spec.suspend;
  });
});

test.each([clusterQueues, localQueues])(
  "on a $kind, Hold keeps running work and HoldAndDrain evicts it",
  async (resource) => {
    const s = await scene();
    const queue = await s.queue();
    const key = resource.namespaced ? { namespace: s.namespace, name: "main" } : { name: queue };
    const stop = (stopPolicy) => s.manager.client.patch(resource, key, { spec: { stopPolicy } });
    await s.submit("early");
    await s.running("early");
    await stop("Hold");
    // The writer watches each kind by itself, and could see the job before the change.
    await s.eventually(
      "it is inactive",
      async () => conditionOf(await s.manager.client.get(resource, key), "Active").status === "False",
    );
    await s.submit("late");
    await waitsBecause(s, "late", /stopPolicy is Hold/);
    await s.running("early");
    await stop("HoldAndDrain");
    expect(conditionOf(await s.reaches("early", "QuotaReserved", "False"), "Evicted").reason).toBe(
      `${resource.kind}Stopped`,
    );
    await stop("None");
    await s.running("early");
    await s.running("late");
  },
);

test("equal workers share the work", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "6" } });
  const names = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(names.map((name) => s.submit(name)));
  const used = await Promise.all(names.map(async (name) => (await s.running(name)).name));
  expect(new Set(used).size).toBe(2);
});

test("a Job that arrives before its queue is warned, waits and then runs", async () => {
  const s = await scene();
  await s.queue({ name: "other" });
  const path = `/apis/batch/v1/namespaces/${s.namespace}/jobs`;
  const { warnings } = await s.manager.client.connection.call("POST", path, { body: aJob(s.namespace, "early") });
  expect(warnings).toContain(`LocalQueue ${s.namespace}/main does not exist yet`);
  await waitsBecause(s, "early", /does not exist/);
  await s.queue();
  await s.running("early");
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "early" });
});

test("dry runs and unqueued Jobs are left alone", async () => {
  const s = await scene();
  await s.queue();
  await s.manager.client.with({ dryRun: true }).create(jobs, aJob(s.namespace, "dry"));
  expect((await s.submit("plain", { queue: null })).spec.suspend).toBe(false);
  await s.submit("marker");
  await s.running("marker");
  expect((await s.manager.client.list(workloads, { namespace: s.namespace })).items).toHaveLength(1);
});

test("the collector takes this manager's orphans and stale copies, and nothing else", async () => {
  const s = await scene();
  await s.queue({ dispatch: ["worker-1"] });
  await s.submit("live");
  const worker = await s.running("live");
  const live = await s.job("live", worker);
  const { uid } = await s.manager.client.getMetadata(namespaces, { name: "kube-system" });
  const plant = (name, origin, annotations) => {
    const request = { queue: null, labels: { [KUEUE.origin]: origin }, annotations, spec: { suspend: true } };
    return worker.client.with({ fieldManager: "berth" }).create(jobs, aJob(s.namespace, name, request));
  };
  await plant("orphan", "multikueue", { [MARK.manager]: uid });
  await plant("stale", "multikueue", { ...live.metadata.annotations, [MARK.reservation]: "1-earlier" });
  await plant("other-origin", "elsewhere", { [MARK.manager]: uid });
  await plant("other-manager", "multikueue", { [MARK.manager]: "another" });
  await plant("unmarked", "multikueue");
  await s.invoke("collect-garbage");
  await Promise.all([s.gone("orphan"), s.gone("stale")]);
  const { items } = await worker.client.list(jobs, { namespace: s.namespace });
  expect(items.map(({ metadata }) => [metadata.name, metadata.deletionTimestamp])).toEqual(
    ["live", "other-manager", "other-origin", "unmarked"].map((name) => [name, undefined]),
  );
});

test("the sweep finds a Job whose change hook never fired", async () => {
  const s = await scene();
  await s.queue();
  await s.manager.client.with({ fieldManager: "berth" }).create(jobs, aJob(s.namespace, "quiet"));
  await s.invoke("sweep");
  await s.running("quiet");
  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "quiet" });
});

test("a missing or unsafe kubeconfig marks only its own cluster inactive, with the reason", async () => {
  const s = await scene();
  const name = s.namespace;
  const inactive = (reason, words) =>
    s.eventually(`its Active condition is ${reason}`, async () => {
      await s.handle("reconcile-cluster", { type: "ClusterChanged", name });
      const active = conditionOf(await s.manager.client.get(multiKueueClusters, { name }), "Active");
      return active.status === "False" && active.reason === reason && active.message.includes(words);
    });
  await s.create(multiKueueClusters, {
    metadata: { name },
    spec: { clusterSource: { kubeConfig: { location: name } } },
  });
  await inactive("BadKubeConfig", "does not exist");
  const kubeconfig = JSON.stringify({
    clusters: [{ name, cluster: { server: s.workers[0].server } }],
    users: [{ name, user: { exec: { command: "true" } } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
  await s.create(secrets, { metadata: { namespace: "kueue-system", name }, stringData: { kubeconfig } });
  await inactive("InsecureKubeConfig", "exec");

  await s.queue({ dispatch: [name, "worker-2"] });
  await s.submit("unharmed");
  expect((await s.running("unharmed")).name).toBe("worker-2");
});

test.each(["reconcile-job", "admit", "dispatch", "reconcile-cluster", "sweep", "collect-garbage"])(
  "%s refuses a malformed event",
  async (name) => {
    const s = await scene();
    await expect(s.invoke(name, { source: "berth", detail: { namespace: "../x" } })).rejects.toThrow("Malformed event");
  },
);
