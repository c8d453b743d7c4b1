import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { isAllowed } from "../../lib/clients/kube/access.ts";
import { resourceOf } from "../../lib/controllers/deploy-crds/manifest.ts";
import { ungatePods } from "../../lib/controllers/dispatch/ungate.ts";
import { surveyManagersRoom } from "../../lib/controllers/reconcile-cluster/inspect.ts";
import { supervisePinned } from "../../lib/controllers/reconcile-cluster/pinned.ts";
import { nodes, pods } from "../../lib/model/api/core.ts";
import { resourceFlavors, topologies, workloadPriorityClasses } from "../../lib/model/api/kueue.ts";
import { KUEUE, MANAGER } from "../../lib/model/api/names.ts";
import { parseParameters } from "../../lib/model/api/parameters.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { podSetsOf } from "../../lib/model/jobs/pod-sets.ts";
import { HOSTNAME } from "../../lib/model/topology/request.ts";
import { asRuntime } from "../support/fleet.ts";
import { scene, startFleet } from "../support/index.ts";
import { aJob, quotaIn } from "../support/objects.ts";
import { asking, GATE, RACK } from "./objects.ts";

let fleet;
beforeAll(async () => {
  fleet = await startFleet({ workers: 1, schedules: false });
});
afterAll(() => fleet?.stop());

const INDEX = "batch.kubernetes.io/job-completion-index";
const POOL = "example.com/pool";

/** Each host has two CPUs, and is in the rack that the first letter of its name gives. No scheduler binds pods. */
async function racks(hosts, { inPlace = false, spec = {}, cpu = "2" } = {}) {
  const s = await scene(fleet);
  const { namespace } = s;
  const cluster = inPlace ? s.manager : s.workers[0];
  const nameOf = (host) => `${namespace}-${host}`;
  await s.create(topologies, {
    metadata: { name: namespace },
    spec: { levels: [RACK, HOSTNAME].map((nodeLabel) => ({ nodeLabel })) },
  });
  await s.create(resourceFlavors, {
    metadata: { name: nameOf("racked") },
    spec: { topologyName: namespace, nodeLabels: { [POOL]: namespace } },
  });
  for (const host of hosts) {
    const labels = { [POOL]: namespace, [RACK]: host[0], [HOSTNAME]: nameOf(host) };
    const allocatable = { cpu, pods: "110" };
    const status = { capacity: allocatable, allocatable, conditions: [{ type: "Ready", status: "True" }] };
    await s.create(nodes, { metadata: { name: nameOf(host), labels }, status }, cluster);
  }
  const survey = () =>
    s.handle("reconcile-cluster", { type: "ClusterChanged", name: inPlace ? MANAGER : cluster.name });
  await s.queue({ dispatch: !inPlace, spec: { resourceGroups: quotaIn(nameOf("racked"), { cpu: "1000" }), ...spec } });
  await survey();

  const ranked = async (name) =>
    (await s.livePods(name, cluster)).sort((a, b) => a.metadata.labels[INDEX] - b.metadata.labels[INDEX]);
  const hostOf = ({ spec }) =>
    spec.schedulingGates ? "gated" : spec.nodeSelector[HOSTNAME]?.slice(namespace.length + 1);
  return {
    ...{ ...s, cluster, nameOf, survey, ranked },
    gang: (name, count, { asked = { required: RACK }, spec, ...more } = {}) =>
      s.submit(name, {
        pods: count,
        podAnnotations: asking(asked),
        spec: { completionMode: "Indexed", ...spec },
        ...more,
      }),
    /** Waits until the job's pods are pinned to these hosts, in the order of their ranks. */
    pinned: (name, wanted, order = (found) => found) =>
      s.eventually(`${name} is on ${wanted}`, async () => {
        expect(order((await ranked(name)).map(hostOf)).join(" ")).toBe(wanted);
        return true;
      }),
    cordon: (host) => cluster.client.patch(nodes, { name: nameOf(host) }, { spec: { unschedulable: true } }),
  };
}

const evictionsOf = ({ status }) => status.schedulingStats?.evictions?.map(({ reason }) => reason) ?? [];
const sorted = (hosts) => hosts.toSorted();

test("a gang runs in the tightest rack in rank order, and one that fits nowhere gets no quota", async () => {
  const s = await racks(["a1", "a2", "a3", "b1", "b2"]);
  await s.gang("ring", 4);
  await s.pinned("ring", "b1 b1 b2 b2");

  // The quota and the free CPUs in all would both suffice.
  await s.gang("loose", 3, { spec: { completionMode: "NonIndexed" } });
  await s.pinned("loose", "a1 a1 a2", sorted);
  await s.gang("wide", 4);
  expect((await s.reaches("wide", "QuotaReserved", "False")).status.admission).toBeUndefined();
  expect(await s.copies("wide")).toEqual([]);

  await s.endPods("ring");
  await s.pinned("wide", "b1 b1 b2 b2");
});

test("a gang preempts the jobs of one rack, although quota is free", async () => {
  const s = await racks(["a1", "a2", "b1"], { spec: { preemption: { withinClusterQueue: "LowerPriority" } } });
  await s.create(workloadPriorityClasses, { metadata: { name: s.namespace }, value: 10 });
  await s.gang("big", 4);
  await s.pinned("big", "a1 a1 a2 a2");
  await s.gang("small", 2);
  await s.pinned("small", "b1 b1");
  await s.gang("urgent", 3, { labels: { [KUEUE.priorityClass]: s.namespace } });
  await s.pinned("urgent", "a1 a1 a2");
  expect(evictionsOf(await s.workload("big"))).toEqual(["Preempted"]);
  expect(evictionsOf(await s.workload("small"))).toEqual([]);
});

test("the pods of a failed node are placed again in their rack, and the others stay", async () => {
  const s = await racks(["a1", "a2", "a3", "a4", "b1"]);
  // Berth has not seen this when it admits the gang, which would fail if it lost one pod more than those of a2.
  await s.cordon("a1");
  await s.gang("ring", 4, { spec: { backoffLimit: 2, backoffLimitPerIndex: 1 } });
  await s.pinned("ring", "a2 a2 a3 a3", sorted);
  const kept = async () =>
    (await s.ranked("ring"))
      .filter(({ spec }) => spec.nodeSelector[HOSTNAME] === s.nameOf("a3"))
      .map(({ metadata }) => metadata.uid);
  const before = await kept();

  await s.cluster.client.delete(nodes, { name: s.nameOf("a2") });
  await s.survey();
  await s.pinned("ring", "a3 a3 a4 a4", sorted);
  expect(await kept()).toEqual(before);
  const repaired = await s.workload("ring");
  expect([repaired.status.unhealthyNodes, evictionsOf(repaired)]).toEqual([undefined, []]);
});

test("on the manager a gang is pinned in place, and is as it was submitted once it has to leave", async () => {
  const s = await racks(["a1", "a2", "b1"], { inPlace: true });
  const submitted = await s.gang("ring", 4, { spec: { backoffLimit: 6 } });
  await s.pinned("ring", "a1 a1 a2 a2");

  await s.cordon("a2");
  await s.survey();
  const left = await s.reaches("ring", "QuotaReserved", "False");
  expect([left.status.unhealthyNodes, evictionsOf(left)]).toEqual([undefined, ["NodeFailures"]]);
  expect((await s.job("ring")).spec.template).toEqual(submitted.spec.template);
});

test("a request that can never be met is refused at creation", async () => {
  const s = await racks([]);
  await expect(s.gang("a", 4, { asked: { required: "shelf" } })).rejects.toThrow(
    `Topology ${s.namespace} has no level shelf`,
  );
  await expect(s.gang("b", 4, { asked: { sliceLevel: RACK, sliceSize: "3" } })).rejects.toThrow(
    "does not divide its 4 pods",
  );
});

test("a gang of more pods than are patched at once is pinned in rank order", async () => {
  const hosts = Array.from({ length: 8 }, (_, at) => `a${at}`);
  const s = await racks(hosts, { cpu: "8" });
  await s.gang("large", 64);
  await s.pinned("large", hosts.flatMap((host) => Array(8).fill(host)).join(" "));
});

test("pods that Kueue started on the manager are noticed and pinned, although they lack Berth's label", async () => {
  const s = await racks(["a1"], { inPlace: true });
  const object = aJob(s.namespace, "old", {
    pods: 2,
    podAnnotations: asking({ required: RACK }),
    podSpec: { schedulingGates: [GATE] },
  });
  const job = { kind: batchJob, object };
  await s.create(workloads, { metadata: { name: "old" }, spec: { queueName: "main", podSets: podSetsOf(job) } });
  const workload = await s.reaches("old", "Admitted");
  for (const [name, owner] of Object.entries({ one: "old", two: "old", stranger: "other" })) {
    const labels = { [KUEUE.podSet]: "main", "batch.kubernetes.io/job-name": owner };
    await s.create(pods, {
      metadata: { name, labels, annotations: { [KUEUE.workload]: owner } },
      spec: object.spec.template.spec,
    });
  }
  const manager = asRuntime(s.manager);
  const publish = vi.fn();
  const services = { manager, publish, parameters: parseParameters({}), now: Date.now, remainingMs: () => 60_000 };
  await supervisePinned(services, MANAGER, manager, await surveyManagersRoom(manager));
  // An invocation that is out of time hands the work on.
  await ungatePods({ ...services, remainingMs: () => 0 }, manager, workload, job);
  expect(publish.mock.calls).toMatchObject(Array(2).fill([[{ type: "DispatchDue", workload: "old" }]]));
  await ungatePods(services, manager, workload, job);
  await s.pinned("old", "a1 a1");
  await s.pinned("other", "gated");
});

// It takes rights from the worker for good, so it comes last.
test("a worker that may not patch pods gets an affinity, and a failed node there requeues the job", async () => {
  const s = await racks(["a1", "a2", "b1", "b2", "b3"]);
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "berth-worker" } };
  const { rules } = await s.cluster.client.get(resourceOf(role), role.metadata);
  const released = rules.filter(({ resources, verbs }) => !(resources.includes("pods") && verbs.includes("patch")));
  await s.cluster.client.patch(resourceOf(role), role.metadata, { rules: released });
  const mayPatch = () => isAllowed(asRuntime(s.cluster), { verb: "patch", group: "", resource: "pods" });
  await s.eventually("the right is gone", async () => !(await mayPatch()));

  const keptOn = (...hosts) =>
    s.eventually(`its pods may go only to ${hosts}`, async () => {
      const matchExpressions = [{ key: HOSTNAME, operator: "In", values: hosts.map(s.nameOf) }];
      const nodeAffinity = {
        requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] },
      };
      const found = (await s.ranked("ring")).map(({ spec }) => [spec.schedulingGates, spec.affinity]);
      expect(found).toEqual(Array(4).fill([undefined, { nodeAffinity }]));
      return true;
    });
  await s.gang("ring", 4);
  await keptOn("a1", "a2");
  await s.cordon("a1");
  await s.survey();
  await keptOn("b1", "b2");
  expect(evictionsOf(await s.workload("ring"))).toEqual(["NodeFailures"]);
});
