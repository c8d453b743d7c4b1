import { expect, test } from "vitest";
import { aHolder, aJob, aPodSet, aQueue, aSnapshot, onClusters, onePass, settle } from "./builders.ts";

const roomy = (rest) => [aQueue("a", { cpu: 100, ...rest })];
const preempting = roomy({ within: "LowerPriority" });
const urgent = (cpu) => aJob("urgent", "a", { cpu, priority: 5 });
const twoFlavors = { flavors: { old: { cpu: 8 }, new: { cpu: 8 } } };

test("each reservation takes room for the rest of the pass, across queues", () => {
  const jobs = Array.from({ length: 40 }, (_, at) => aJob(`job${at}`, at % 2 ? "a" : "b", { at }));
  const { of } = onePass({ queues: [...roomy(), aQueue("b", { cpu: 100 })], jobs }, onClusters({ x: 8, y: 8, z: 16 }));
  const byCluster = Object.groupBy(Object.values(of), ({ clusters }) => clusters?.[0] ?? "waiting");
  expect(Object.values(byCluster).map(({ length }) => length)).toEqual([8, 8, 16, 8]);
  expect(of.job39.message).toBe(
    "ClusterQueue a has quota for it, but it waits for room on a cluster. No cluster has room now. x, y, z: full.",
  );
});

test.each([
  { title: "has quota", cpu: 50, holders: [] },
  { title: "has no free quota", cpu: 50, holders: [aHolder("held", "a", { cpu: 60 })] },
  { title: "can never have quota", cpu: 500, holders: [] },
])("a job that no cluster can hold blocks and evicts nobody, if it $title", ({ cpu, holders }) => {
  const queues = roomy({ strict: true, within: "LowerPriority" });
  const pass = onePass({ queues, holders, jobs: [urgent(cpu), aJob("small", "a")] }, onClusters({ x: 8 }));
  expect(pass).toMatchObject({ reserved: ["small"], of: { urgent: { message: "No cluster is large enough." } } });
  expect(pass.victims).toEqual({});
});

test("a strict head that waits for room blocks its queue", () => {
  const parts = { queues: roomy({ strict: true }), holders: [aHolder("held", "a", { cluster: "x" })] };
  expect(onePass({ ...parts, jobs: [urgent(8), aJob("small", "a")] }, onClusters({ x: 8 })).reserved).toEqual([]);
});

test.each([
  { title: "no cluster", pools: { y: { cpu: 4, flavors: ["new"] } } },
  { title: "no room", pools: { x: { cpu: 4, flavors: ["old"] }, y: { cpu: 4, flavors: ["new"] } } },
])("a flavor with $title gives way to the next", ({ pools }) => {
  const holders = [aHolder("held", "a", { flavor: "old", cluster: "x" })];
  const queues = [aQueue("a", { ...twoFlavors, within: "LowerPriority" })];
  const { of } = onePass({ queues, holders, jobs: [urgent(4)] }, onClusters(pools));
  expect(of.urgent).toMatchObject({ clusters: ["y"], assignment: [{ flavors: { cpu: "new" } }] });
});

test("all pod sets move to the flavor that a cluster has", () => {
  const jobs = [aJob("job", "a", { podSets: ["one", "two", "three"].map((name) => aPodSet({ name })) })];
  const { of } = onePass({ queues: [aQueue("a", twoFlavors)], jobs }, onClusters({ x: { cpu: 4, flavors: ["new"] } }));
  expect(of.job.assignment.map(({ flavors }) => flavors.cpu)).toEqual(["new", "new", "new"]);
});

test("fewer pods are tried for room", () => {
  const parts = { queues: roomy(), holders: [aHolder("held", "a", { cpu: 3, cluster: "x" })] };
  const { of } = onePass({ ...parts, jobs: [aJob("job", "a", { count: 20, minCount: 2 })] }, onClusters({ x: 8 }));
  expect(of.job.assignment[0].count).toBe(5);
});

test.each([
  { title: "on the first cluster", held: { x1: {}, x2: {}, y1: { cpu: 4, priority: -1 } }, victims: ["x1", "x2"] },
  {
    title: "on the next if the first cannot be cleared",
    held: { x1: {}, x2: { priority: 9 }, y1: {} },
    victims: ["y1"],
  },
  { title: "of no more than it needs", cpu: 3, held: { x1: { cpu: 1 }, x2: { cpu: 3 }, y1: {} }, victims: ["x2"] },
  {
    title: "of those leaving first",
    cpu: 2,
    held: { x1: {}, x2: { priority: 9, evicted: true }, y1: { cpu: 4 } },
    victims: ["x2"],
  },
  { title: "of nobody in vain", held: { x1: {}, x2: { priority: 9 }, y1: {}, y2: { priority: 9 } }, victims: [] },
])("it takes the room $title", ({ cpu = 4, held, victims }) => {
  const holders = Object.entries(held).map(([name, rest]) => aHolder(name, "a", { cpu: 2, cluster: name[0], ...rest }));
  const pass = onePass({ queues: preempting, holders, jobs: [urgent(cpu)] }, onClusters({ x: 4, y: 4 }));
  expect(Object.keys(pass.victims).sort()).toEqual(victims);
});

test.each([
  { nominal: 0, victims: { guest: "InCohortReclamation" } },
  { nominal: 4, victims: {} },
])("room is reclaimed from another queue only while it borrows (nominal $nominal)", ({ nominal, victims }) => {
  const queues = [...roomy({ cohort: "lab", reclaim: "Any" }), aQueue("b", { cohort: "lab", cpu: nominal })];
  const parts = { queues, holders: [aHolder("guest", "b", { cpu: 4, cluster: "x" })], jobs: [urgent(4)] };
  for (const fair of [false, true]) expect(onePass({ ...parts, fair }, onClusters({ x: 4 })).victims).toEqual(victims);
});

test.each([
  { title: "count as room", cluster: "x", stranger: 0, victims: ["low"] },
  { title: "are spared if there would be no room", cluster: "x", stranger: 1, victims: [] },
])("victims for quota $title", ({ cluster, stranger, victims }) => {
  const holders = [aHolder("low", "a", { cpu: 3, cluster }), aHolder("stranger", "b", { cpu: stranger, cluster })];
  const queues = [aQueue("a", { cpu: 4, within: "LowerPriority" })];
  expect(Object.keys(onePass({ queues, holders, jobs: [urgent(4)] }, onClusters({ x: 4 })).victims)).toEqual(victims);
});

test("a victim for quota is spared when the victim for room frees the quota too", () => {
  const holders = [
    aHolder("far", "a", { cpu: 2, cluster: "y" }),
    aHolder("near", "a", { cpu: 4, priority: 1, cluster: "x" }),
  ];
  const queues = [aQueue("a", { cpu: 8, within: "LowerPriority" })];
  expect(onePass({ queues, holders, jobs: [urgent(4)] }, onClusters({ x: 4, y: 2 })).victims).toEqual({
    near: "InClusterQueue",
  });
});

test("room that comes free bit by bit is kept for the preemptor", () => {
  const holders = ["x1", "x2"].map((name) => aHolder(name, "a", { cpu: 2, cluster: "x" }));
  const jobs = [urgent(4), aJob("rival", "b", { priority: 9 })];
  const start = aSnapshot({ queues: [...preempting, aQueue("b", { cpu: 9, strict: true })], holders, jobs });
  const outcome = settle(start, { placer: onClusters({ x: 4 }), stop: (leaving) => leaving.slice(0, 1) });
  expect(outcome).toMatchObject({ running: ["urgent"], evictions: ["x1", "x2"] });
});
