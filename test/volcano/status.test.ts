import { expect, test } from "vitest";
import { servesVolcanoQueues } from "../../lib/clients/manager/volcano.ts";
import type { Observed } from "../../lib/controllers/reconcile-queue/observe.ts";
import { project } from "../../lib/controllers/reconcile-queue/project.ts";
import { statusOf, statusPatch } from "../../lib/controllers/reconcile-queue/status.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { formatAmounts } from "../../lib/model/api/quantity.ts";
import { fleetCapacity } from "../../lib/scheduling/volcano/pool.ts";
import { aCensus, aManager, aQueue, cpu, projected } from "./builders.ts";

function statuses(seen: Observed) {
  const projection = project(seen);
  return Object.fromEntries(seen.queues.map((each) => [each.metadata.name, statusOf(seen, projection, each, 0)]));
}

const closed = { state: "Closed" };
const oneJob = { census: aCensus({ "volcano-q": 1 }) };
const closing = aQueue("q", closed, { status: { state: "Closing" } });

test.each([
  { title: "a new queue is Open", seen: aManager([aQueue("q")]), states: { q: "Open" } },
  { title: "spec.state closes it", seen: aManager([aQueue("q", closed)]), states: { q: "Closed" } },
  { title: "a job holds it in Closing", seen: aManager([closing], oneJob), states: { q: "Closing" } },
  {
    title: "so does one that only admission has reported",
    seen: projected(aManager([closing]), { "volcano-q": { pendingWorkloads: 1 } }),
    states: { q: "Closing" },
  },
  {
    title: "it is never Closed on a guess",
    seen: aManager([closing], { census: undefined }),
    states: { q: "Closing" },
  },
  { title: "losing its last job closes it", seen: aManager([closing]), states: { q: "Closed" } },
  {
    title: "finished jobs do not hold it",
    seen: aManager([closing], { census: aCensus({}, { "volcano-q": 3 }) }),
    states: { q: "Closed" },
  },
  {
    title: "a recreated queue finds its jobs",
    seen: aManager([aQueue("q", closed)], oneJob),
    states: { q: "Closing" },
  },
  {
    title: "a parent closes its children, and waits for them",
    seen: aManager([aQueue("p", closed), aQueue("q", { parent: "p" }), aQueue("idle", { parent: "p" })], oneJob),
    states: { p: "Closing", q: "Closing", idle: "Closed" },
  },
  {
    title: "reopening it reopens only those that it closed",
    seen: aManager([
      aQueue("p"),
      aQueue("q", { parent: "p" }, { status: closed }),
      aQueue("own", { parent: "p", ...closed }),
    ]),
    states: { p: "Open", q: "Open", own: "Closed" },
  },
  {
    title: "root never closes",
    seen: aManager([aQueue("root", closed), aQueue("q")]),
    states: { root: "Open", q: "Open" },
  },
])("state: $title", ({ seen, states }) => {
  expect(Object.fromEntries(Object.entries(statuses(seen)).map(([name, { state }]) => [name, state]))).toEqual(states);
});

test("counters add up the tree", () => {
  const flavorsReservation = [{ name: "volcano", resources: [{ name: "cpu", total: "1500m" }, { name: "memory" }] }];
  const busy = { pendingWorkloads: 4, reservingWorkloads: 3, admittedWorkloads: 2, flavorsReservation };
  const manager = aManager([aQueue("root"), aQueue("a"), aQueue("b")], { census: aCensus({}, { "volcano-a": 5 }) });
  const { root, a } = statuses(projected(manager, { "volcano-a": busy, "volcano-b": busy }));
  expect(a).toMatchObject({ pending: 4, inqueue: 1, running: 2, completed: 5 });
  expect(root).toMatchObject({ pending: 8, inqueue: 2, running: 4, completed: 5 });
  expect([a?.allocated, root?.allocated]).toEqual([cpu("1500m"), cpu("3")]);
});

test("each problem is reported on the queue that has it", () => {
  const greedy = aQueue("greedy", { deserved: cpu(500), guarantee: { resource: cpu(500) } });
  const seen = projected(
    aManager([greedy, aQueue("fine"), aQueue("orphan", { parent: "gone" }), aQueue("loop", { parent: "loop" })]),
  );
  const problems = Object.entries(statuses(seen)).flatMap(([name, { conditions = [] }]) =>
    conditions.filter(({ status }) => status === "False").map(({ reason, message }) => `${name} ${reason}: ${message}`),
  );
  expect(problems).toEqual([
    expect.stringContaining("greedy PoolTooSmall: It gets only 100 of the 500 cpu in guarantee"),
    expect.stringContaining("orphan ParentNotFound"),
    expect.stringContaining("loop ParentCycle"),
  ]);
});

test("a status patch holds only what differs, and clears what was released", () => {
  const stored = { running: 1, pending: 0, allocated: { cpu: "1", memory: "1Gi" } };
  expect(statusPatch(stored, structuredClone(stored))).toBeUndefined();
  expect(statusPatch({ ...stored, allocated: cpu("2") }, stored)).toEqual({ allocated: { cpu: "2", memory: null } });
});

const nodeShapes = [{ count: 2, allocatable: { cpu: 8, pods: 110, "hugepages-1Gi": 0 }, free: { cpu: 7, pods: 100 } }];
const aWorker = (status: object, spec = {}) => workerClusters.schema.parse({ metadata: {}, spec, status });
const aPool = (limits: object) => ({
  name: "a",
  autoscaler: "Karpenter",
  state: "Ready",
  capacityTypes: [],
  limits,
  headroom: limits,
});
const healthy = aWorker({ nodeShapes });
const [justNow, longAgo] = ["2026-01-01T12:00:00Z", "2026-01-01T10:00:00Z"];

test.each([
  { title: "adds up what nodes have free", workers: [healthy, healthy, undefined], pool: cpu("28") },
  {
    title: "keeps an unreachable worker",
    workers: [healthy, aWorker({ nodeShapes, lostSince: justNow })],
    pool: cpu("28"),
  },
  { title: "drops a lost worker", workers: [healthy, aWorker({ nodeShapes, lostSince: longAgo })], pool: cpu("14") },
  { title: "drops a drained worker", workers: [healthy, aWorker({ nodeShapes }, { drain: true })], pool: cpu("14") },
  { title: "has no limit with an autoscaler", workers: [healthy, aWorker({}, { autoscaled: true })], pool: {} },
  {
    title: "adds the headroom of pools",
    workers: [aWorker({ nodeShapes, pools: [aPool(cpu("10"))] })],
    pool: cpu("24"),
  },
  {
    title: "has no limit that some pool lacks",
    workers: [aWorker({ nodeShapes, pools: [aPool(cpu("10")), aPool({ nodes: 3 })] })],
    pool: {},
  },
  { title: "is empty until a worker answers", workers: [undefined], pool: { cpu: "0", memory: "0" } },
])("the pool $title", ({ workers, pool }) => {
  const fleet = { workers, lostBeforeMs: Date.parse("2026-01-01T11:00:00Z") };
  expect(formatAmounts(fleetCapacity(fleet).amounts)).toEqual(pool);
});

const own = { labels: { "app.kubernetes.io/managed-by": "berth" } };
const helm = { labels: { "app.kubernetes.io/managed-by": "Helm" } };

test.each([
  { title: "its own CRD", crd: own, served: true },
  { title: "no CRD", crd: undefined, served: false },
  { title: "a CRD that is being deleted", crd: { ...own, deletionTimestamp: justNow }, served: false },
  { title: "Volcano's CRD", crd: helm, served: false },
  { title: "Volcano's CRD, when told to", crd: { ...helm, annotations: { "berth.dev/serve": "true" } }, served: true },
])("serves $title: $served", ({ crd, served }) => {
  expect(servesVolcanoQueues(crd)).toBe(served);
});
