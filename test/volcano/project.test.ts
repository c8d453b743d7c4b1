import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { Observed } from "../../lib/controllers/reconcile-queue/observe.ts";
import { project } from "../../lib/controllers/reconcile-queue/project.ts";
import { clusterQueues, cohorts, resourceFlavors } from "../../lib/model/api/kueue.ts";
import type { Resource } from "../../lib/model/api/meta.ts";
import { toAmount } from "../../lib/model/api/quantity.ts";
import { projectedName } from "../../lib/scheduling/volcano/projected.ts";
import { quotasIn, UNLIMITED } from "../../lib/scheduling/volcano/quotas.ts";
import { aCensus, aManager, aQueue, cpu, projected, writesFor } from "./builders.ts";

/** "nominal/borrowing/lending" of each ClusterQueue and Cohort. */
function quotas(seen: Observed, resource = "cpu") {
  const entries = project(seen).wanted.flatMap(({ name, spec }) => {
    const quota = quotasIn(cohorts.schema.parse({ metadata: {}, spec }).spec.resourceGroups).find(
      (each) => each.name === resource,
    );
    const figures = [quota?.nominalQuota, quota?.borrowingLimit ?? "-", quota?.lendingLimit ?? "-"];
    return quota ? [[name.replace("volcano-", ""), figures.join("/")] as const] : [];
  });
  return Object.fromEntries(entries);
}

const plan = (seen: Observed) =>
  writesFor(seen).map((write) => {
    const { name } = write.kind === "create" ? write.draft.metadata : write.target;
    return `${write.kind} ${write.resource.kind} ${name}`;
  });

const wanted = (seen: Observed, name: string) => project(seen).wanted.findLast((each) => each.name === name);
const sized = (deserved: number, guarantee: number, rest = {}) => ({
  deserved: cpu(deserved),
  guarantee: { resource: cpu(guarantee) },
  ...rest,
});

test.each([
  {
    title: "deserved, guarantee and capability beside a weight",
    queues: [aQueue("a", sized(40, 10, { capability: cpu(60) })), aQueue("b", { weight: 3 })],
    quotas: { root: "60/-/-", a: "40/20/30", b: "0/-/-" },
  },
  {
    title: "a parent keeps what its children leave",
    queues: [aQueue("p", sized(50, 20, { capability: cpu(70) })), aQueue("c", sized(30, 5, { parent: "p" }))],
    quotas: { root: "50/-/-", p: "20/20/30", c: "30/-/25" },
  },
  {
    title: "a stated pool",
    queues: [aQueue("root", { capability: cpu(8) }), aQueue("a", { deserved: cpu("1500m") })],
    quotas: { root: "6500m/-/-", a: "1500m/-/-" },
  },
  {
    title: "a capability of 0",
    queues: [aQueue("a", { capability: cpu(0) })],
    quotas: { root: "100/-/-", a: "0/-/-" },
  },
  {
    title: "a guarantee above the pool is cut, and others keep theirs",
    queues: [aQueue("a", sized(500, 500)), aQueue("b", sized(10, 10))],
    quotas: { root: "0/-/-", a: "90/-/0", b: "10/-/0" },
  },
  {
    title: "guarantees come before deserved",
    queues: [aQueue("a", sized(70, 70)), aQueue("b", sized(80, 0, { capability: cpu(90) }))],
    quotas: { root: "0/-/-", a: "70/-/0", b: "30/60/-" },
  },
])("quota: $title", ({ queues, quotas: expected }) => {
  expect(quotas(aManager(queues))).toEqual(expected);
});

test("any tree, valid or not, holds exactly the pool, in figures that Kueue takes", async () => {
  const figure = fc.option(fc.nat(150).map(cpu), { nil: undefined });
  const spec = fc.record({ above: fc.nat(6), capability: figure, deserved: figure, resource: figure });
  const property = fc.property(fc.array(spec, { minLength: 1, maxLength: 7 }), (specs) => {
    const queues = specs.map(({ above, resource, ...rest }, at) =>
      aQueue(`q${at}`, { ...rest, guarantee: { resource }, parent: `q${above}`.replace(`q${at}`, "root") }),
    );
    const figures = Object.values(quotas(aManager(queues))).map((each) => each.split("/"));
    expect(figures.flat().filter((each) => /^-\d/.test(each))).toEqual([]);
    expect(figures.reduce((sum, [nominal = ""]) => sum + toAmount("cpu", nominal), 0n)).toBe(100_000n);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a resource that nobody limits does not block, with or without a fresh census", () => {
  const unlimited = { root: `${UNLIMITED}/-/-`, a: "0/-/-" };
  const census = aCensus({}, {}, ["example.com/seat", "not a name"]);
  expect(quotas(aManager([aQueue("a")], { census }), "example.com/seat")).toEqual(unlimited);
  expect(quotas(aManager([aQueue("a")], { census }), "not a name")).toEqual({});
  const resting = aManager([aQueue("a")], { census: undefined, covered: ["example.com/seat"] });
  expect(quotas(resting, "example.com/seat")).toEqual(unlimited);
});

test("carries weight, order, shield, priority and options", () => {
  const seen = aManager([
    aQueue("root", { reclaimable: false }),
    aQueue("p", { priority: 7 }, { annotations: { "berth.dev/placement-policy": "cheap" } }),
    aQueue("c", { parent: "p", weight: 3, reclaimable: false, dequeueStrategy: "fifo" }),
  ]);
  expect(wanted(seen, "volcano-c")).toMatchObject({
    annotations: {
      "berth.dev/volcano-queue": "c",
      "berth.dev/reclaimable": "false",
      "berth.dev/queue-priority": "7",
      "berth.dev/placement-policy": "cheap",
    },
    spec: { cohortName: "volcano-p", fairSharing: { weight: 3 }, queueingStrategy: "StrictFIFO" },
  });
  expect(wanted(seen, "volcano-root")?.annotations).toEqual({
    "berth.dev/volcano-queue": "root",
    "berth.dev/fair-sharing": "true",
  });
});

test("long names become distinct label values", () => {
  const names = ["a", "b"].map((last) => projectedName(`${"x".repeat(43)}.${"y".repeat(200)}${last}`));
  for (const name of names) expect(name).toMatch(/^volcano-x{43}-[0-9a-f]{10}$/);
  expect(names[0]).not.toBe(names[1]);
});

const fleet = aManager([aQueue("a", sized(40, 0, { capability: cpu(60) }))], { workers: ["w1"] });
const inPlace = projected(fleet);
const withJobs = { census: aCensus({ "volcano-a": 1 }) };
const stranger = (resource: Resource, name: string) => ({
  stored: [{ resource, object: resource.schema.parse({ metadata: { name } }) }],
});

test.each([
  {
    title: "creates each object after those that it names",
    seen: fleet,
    writes: [
      "create ResourceFlavor volcano",
      "create MultiKueueConfig volcano",
      "create AdmissionCheck volcano",
      "create Cohort volcano-root",
      "create ClusterQueue volcano-a",
    ],
  },
  { title: "writes nothing when nothing changed", seen: inPlace, writes: [] },
  {
    title: "takes quota from a queue before the pool gets it",
    seen: { ...inPlace, queues: [aQueue("a")] },
    writes: ["patch ClusterQueue volcano-a", "patch Cohort volcano-root"],
  },
  {
    title: "drops the check with the last worker",
    seen: { ...inPlace, workers: [] },
    writes: ["patch ClusterQueue volcano-a", "delete MultiKueueConfig volcano", "delete AdmissionCheck volcano"],
  },
  {
    title: "removes the ClusterQueue of a deleted Queue",
    seen: { ...inPlace, queues: [aQueue("root")] },
    writes: ["delete ClusterQueue volcano-a", "patch Cohort volcano-root"],
  },
  {
    title: "keeps it while it has jobs",
    seen: { ...inPlace, queues: [], ...withJobs },
    writes: ["patch ClusterQueue volcano-a", "patch Cohort volcano-root"],
  },
  {
    title: "leaves a stranger's ClusterQueue alone",
    seen: aManager([aQueue("a"), aQueue("b")], stranger(clusterQueues, "volcano-a")),
    writes: ["create ResourceFlavor volcano", "create Cohort volcano-root", "create ClusterQueue volcano-b"],
  },
  {
    title: "joins no stranger's Cohort",
    seen: aManager([aQueue("p"), aQueue("c", { parent: "p" })], stranger(cohorts, "volcano-p")),
    writes: ["create ResourceFlavor volcano", "create Cohort volcano-root"],
  },
  {
    title: "uses no stranger's flavor",
    seen: aManager([aQueue("a")], stranger(resourceFlavors, "volcano")),
    writes: [],
  },
])("$title", ({ seen, writes }) => {
  expect(plan(seen)).toEqual(writes);
});

test("a ClusterQueue that outlives its place as a leaf is closed and keeps its ceiling", () => {
  const deleted = { ...inPlace, queues: [], ...withJobs };
  expect(quotas(deleted)).toEqual({ root: "100/-/-", a: "0/60/-" });
  expect(wanted(deleted, "volcano-a")?.annotations["berth.dev/volcano-closed"]).toContain("does not exist");
  const parent = { ...deleted, queues: [aQueue("a"), aQueue("c", { parent: "a" })] };
  expect(wanted(parent, "volcano-a")).toMatchObject({
    resource: clusterQueues,
    annotations: { "berth.dev/volcano-closed": expect.stringContaining("has children (c)") },
    spec: { cohortName: "volcano-a" },
  });
});
