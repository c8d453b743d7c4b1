import { expect, test } from "vitest";
import { conditionOf, holds } from "../../lib/model/api/conditions.ts";
import { limitRanges, namespaces, priorityClasses } from "../../lib/model/api/core.ts";
import {
  admissionChecks,
  clusterQueues,
  cohorts,
  resourceFlavors,
  workloadPriorityClasses,
} from "../../lib/model/api/kueue.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import { KUEUE, OPTION } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { patchWorkload, priority, waitsBecause } from "../dispatch/tools.ts";
import { aJob, jobs, scene } from "../support/index.ts";
import { quotaIn } from "../support/objects.ts";

const local = (cpu, spec, more) => ({ dispatch: false, quota: { cpu }, spec, ...more });
const cpus = (cpu, more) => ({ requests: { cpu }, ...more });
const preempting = { preemption: { withinClusterQueue: "LowerPriority" } };

const bare = (s, name, cpu, spec) => {
  const { template } = aJob(s.namespace, name, cpus(cpu)).spec;
  return s.create(workloads, { metadata: { name }, spec: { queueName: "main", podSets: [{ template }], ...spec } });
};

test("a queue without a MultiKueue check runs its jobs here, in their flavor, and undoes it when they stop", async () => {
  const s = await scene();
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { spec: { nodeLabels: { pool: "a" } } });
  await s.queue(local("1", preempting));
  expect((await s.submit("low")).spec.managedBy).toBeUndefined();
  expect(await s.running("low")).toBe(s.manager);
  expect((await s.livePods("low", s.manager))[0].spec.nodeSelector).toEqual({ pool: "a" });

  await s.submit("high", { labels: await priority(s, 9) });
  await s.running("high");
  expect(await s.livePods("low", s.manager)).toEqual([]);
  expect((await s.job("low")).spec.template.spec.nodeSelector).toBeUndefined();
  expect(conditionOf(await s.workload("low"), "Preempted").reason).toBe("InClusterQueue");
  await s.endPods("high");
  await s.endPods("low");
  await s.reaches("low", "Finished");
});

test.each([
  ["StrictFIFO", false],
  ["BestEffortFIFO", true],
])("%s lets a small job pass a large one: %s", async (queueingStrategy, passes) => {
  const s = await scene();
  await s.queue(local("3", { queueingStrategy }));
  await s.submit("first", cpus("2"));
  await s.running("first");
  await s.submit("large", cpus("2"));
  await waitsBecause(s, "large", /cpu/);
  await s.submit("small");
  await (passes ? s.running("small") : waitsBecause(s, "small", /large/));
  await s.endPods("first");
  await Promise.all([s.running("large"), s.running("small")]);
});

test("a change of priority while queued changes who is next", async () => {
  const s = await scene();
  await s.queue(local("1"));
  const [low, middle, high] = [await priority(s, 1), await priority(s, 5), await priority(s, 9)];
  await s.create(priorityClasses, { metadata: { name: s.namespace }, value: 3 });
  await s.submit("holder");
  await s.running("holder");
  await s.submit("by-pods", { podSpec: { priorityClassName: s.namespace } });
  await s.submit("relabelled", { labels: middle });
  await s.submit("revalued", { labels: low });
  await s.submit("classless", { labels: { [KUEUE.priorityClass]: "no-such-class" } });
  await waitsBecause(s, "classless", /WorkloadPriorityClass no-such-class does not exist/);
  await s.manager.client.patch(jobs, { namespace: s.namespace, name: "relabelled" }, { metadata: { labels: high } });
  await s.manager.client.patch(workloadPriorityClasses, { name: low[KUEUE.priorityClass] }, { value: 7 });
  await s.eventually("the priorities follow", async () => {
    const found = await Promise.all(["relabelled", "revalued", "by-pods"].map(s.workload));
    return found.map(({ spec }) => spec.priority).join() === "9,7,3";
  });
  for (const name of ["holder", "relabelled", "revalued", "by-pods"]) await s.endPods(name);
});

test("the default LocalQueue takes jobs that name none, if its namespace is selected", async () => {
  const s = await scene();
  await s.queue(local("1", { namespaceSelector: { matchLabels: { team: s.namespace } } }, { name: "default" }));
  expect((await s.submit("unnamed", { queue: null })).metadata.labels[KUEUE.queueName]).toBe("default");
  await waitsBecause(s, "unnamed", /namespaceSelector/);
  await s.manager.client.patch(namespaces, { name: s.namespace }, { metadata: { labels: { team: s.namespace } } });
  await s.running("unnamed");
});

test("partial admission lowers parallelism, finished pods give back quota, and LimitRanges count", async () => {
  const s = await scene();
  await s.queue(local("3"));
  await s.create(limitRanges, {
    metadata: { name: "defaults" },
    spec: { limits: [{ type: "Container", defaultRequest: { cpu: "1" } }] },
  });
  await s.submit("elastic", { pods: 5, annotations: { [KUEUE.minParallelism]: "2" } });
  await s.running("elastic");
  expect((await s.job("elastic")).spec.parallelism).toBe(3);
  await patchWorkload(s, "elastic", { spec: { active: false } });
  await s.reaches("elastic", "QuotaReserved", "False");
  expect((await s.job("elastic")).spec.parallelism).toBe(5);

  await s.submit("wide", { pods: 3 });
  await s.running("wide");
  await s.submit("unsized", { requests: {} });
  await waitsBecause(s, "unsized", /cpu/);
  await s.endPods("wide", "Succeeded", 1);
  await s.running("unsized");
});

test("a waiting Job that is shrunk after some pods have succeeded is charged for all that it runs", async () => {
  const s = await scene();
  await s.queue(local("4"));
  await s.submit("shrunk", { pods: 4 });
  await s.endPods("shrunk", "Succeeded", 2);
  await s.eventually("it gives quota back", async () => (await s.job("shrunk")).status.succeeded === 2);
  await s.submit("rival", { pods: 4 });
  await patchWorkload(s, "shrunk", { spec: { active: false } });
  await s.running("rival");
  await patchWorkload(s, "shrunk", { spec: { active: true } });
  await s.eventually("it asks for two", async () => (await s.workload("shrunk")).status.reclaimablePods[0].count === 2);
  await s.manager.client.patch(jobs, { namespace: s.namespace, name: "shrunk" }, { spec: { parallelism: 2 } });
  await s.eventually("its Workload follows", async () => (await s.workload("shrunk")).spec.podSets[0].count === 2);
  expect((await s.workload("shrunk")).status.reclaimablePods).toBeUndefined();
  await s.endPods("rival");
  expect((await s.reaches("shrunk", "Admitted")).status.admission.podSetAssignments[0].count).toBe(2);
});

test("another controller's check holds a job, retries it, changes its pods and rejects it", async () => {
  const s = await scene();
  const name = s.namespace;
  await s.create(admissionChecks, { metadata: { name }, spec: { controllerName: "example.com/budget" } });
  const active = {
    type: "Active",
    status: "True",
    reason: "Active",
    message: "",
    lastTransitionTime: toTimestamp(Date.now()),
  };
  await s.eventually("the check is marked active", () =>
    s.manager.client.patchStatus(admissionChecks, { name }, { conditions: [active] }),
  );
  await s.queue(local("1", { admissionChecksStrategy: { admissionChecks: [{ name }] } }));
  const answer = (state, more) =>
    s.eventually(`the check says ${state}`, async () => {
      const { metadata, status } = await s.reaches("checked", "QuotaReserved");
      const checks = [{ ...status.admissionChecks[0], state, lastTransitionTime: toTimestamp(Date.now()), ...more }];
      return s.manager.client.patchStatus(workloads, metadata, { admissionChecks: checks });
    });
  await s.submit("checked");
  expect(holds(await s.reaches("checked", "QuotaReserved"), "Admitted")).toBe(false);

  await answer("Retry", { requeueAfterSeconds: 1 });
  await s.eventually("it is back after its backoff", async () => {
    const workload = await s.workload("checked");
    return (
      conditionOf(workload, "Requeued").reason === "BackoffFinished" &&
      workload.status.admissionChecks[0].retryCount === 1
    );
  });
  await answer("Ready", { podSetUpdates: [{ name: "main", nodeSelector: { budget: "approved" } }] });
  expect((await s.livePods("checked", await s.running("checked")))[0].spec.nodeSelector).toEqual({
    budget: "approved",
  });
  await answer("Rejected");
  const rejected = await s.reaches("checked", "QuotaReserved", "False");
  expect([rejected.spec.active, conditionOf(rejected, "Evicted").reason]).toEqual([
    false,
    "DeactivatedDueToAdmissionCheck",
  ]);
});

test("a job that runs past its time limit is deactivated", async () => {
  const s = await scene();
  await s.queue(local("1"));
  await s.submit("slow", { labels: { [KUEUE.maxExecutionSeconds]: "1" } });
  const stopped = await s.reaches("slow", "Requeued", "False");
  expect([stopped.spec.active, conditionOf(stopped, "Evicted").reason]).toEqual([
    false,
    "DeactivatedDueToMaximumExecutionTimeExceeded",
  ]);
  expect((await s.job("slow")).spec.suspend).toBe(true);
});

test("bare Workloads are admitted and preempted, and one that cannot be read harms no other", async () => {
  const s = await scene();
  await s.queue(local("2", preempting));
  await bare(s, "garbled", "lots");
  await bare(s, "low", "2", { priority: 1 });
  await s.reaches("low", "Admitted");
  await bare(s, "high", "1500m", { priority: 2 });
  await s.reaches("high", "Admitted");
  expect(holds(await s.workload("low"), "QuotaReserved")).toBe(false);
  await waitsBecause(s, "garbled", /lots/);
});

test("a reason is written once, however often admission looks", async () => {
  const s = await scene();
  await s.queue(local("1"));
  await bare(s, "huge", "5");
  expect(await waitsBecause(s, "huge", /never/)).toMatch(/\b5\b.*\b1\b/);
  const { resourceVersion } = (await s.workload("huge")).metadata;
  await bare(s, "fits", "1");
  await s.reaches("fits", "Admitted");
  await bare(s, "waits", "1");
  await waitsBecause(s, "waits", /cpu/);
  expect((await s.workload("huge")).metadata.resourceVersion).toBe(resourceVersion);
});

test("under fair sharing, victims do not get back in ahead of their preemptor", async () => {
  const s = await scene();
  const cohortName = s.namespace;
  const metadata = { name: cohortName, annotations: { [OPTION.fairSharing]: "true" } };
  await s.create(cohorts, { metadata, spec: { resourceGroups: quotaIn(s.namespace, { cpu: "8" }) } });
  for (const name of ["a", "b"])
    await s.queue(local("0", { cohortName, preemption: { reclaimWithinCohort: "Any" } }, { name }));
  const holders = ["a1", "a2", "a3", "a4"];
  for (const name of holders) await s.submit(name, cpus("2", { queue: "a" }));
  await Promise.all(holders.map(s.running));
  for (const cpu of ["6", "5", "4", "3"]) await s.submit(`b${cpu}`, cpus(cpu, { queue: "b" }));

  await s.running("b4");
  await s.eventually("the queues have settled", async () => {
    const { status } = await s.manager.client.get(clusterQueues, { name: `${s.namespace}-a` });
    return status.admittedWorkloads === 2 && status.pendingWorkloads === 2 && status.fairSharing.weightedShare === 500;
  });
  const { items } = await s.manager.client.list(workloads, { namespace: s.namespace });
  expect(items.flatMap(({ status }) => status?.schedulingStats?.evictions ?? []).map(({ count }) => count)).toEqual([
    1, 1,
  ]);
});

test("a ClusterQueue outlives its deletion while a job holds its quota", async () => {
  const s = await scene();
  const name = await s.queue(local("1"));
  await s.submit("last");
  await s.running("last");
  await s.manager.client.delete(clusterQueues, { name });
  await s.eventually(
    "it is Terminating",
    async () => conditionOf(await s.manager.client.get(clusterQueues, { name }), "Active").reason === "Terminating",
  );
  await s.endPods("last");
  await s.eventually("it is gone", async () => !(await s.manager.client.get(clusterQueues, { name })));
});

test("what Berth cannot do is said, not ignored", async () => {
  const s = await scene();
  await s.queue(local("1"));
  const warningsOn = async (path, body) =>
    (await s.manager.client.connection.call("POST", path, { body, query: { dryRun: "All" } })).warnings;
  const gated = aJob(s.namespace, "gated", { annotations: { "kueue.x-k8s.io/admission-gated-by": "example.com/a" } });
  expect(await warningsOn(`/apis/batch/v1/namespaces/${s.namespace}/jobs`, gated)).toContain("admission-gated-by");
  const template = { metadata: { name: "alone", labels: gated.metadata.labels }, template: gated.spec.template };
  expect(await warningsOn(`/api/v1/namespaces/${s.namespace}/podtemplates`, template)).toContain("no adapter for this");
  await expect(s.submit("timeless", { labels: { [KUEUE.maxExecutionSeconds]: "0" } })).rejects.toThrow(
    "positive whole number",
  );
});
