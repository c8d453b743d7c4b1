import { describe, expect, test } from "vitest";
import { OPTION } from "../../lib/model/api/names.ts";
import { queuesUnderCycle } from "../../lib/scheduling/engine/forest.ts";
import { aCohort, aHolder, aJob, aPodSet, aQueue, onePass } from "./builders.ts";

const inLab = (name, cpu, rest) => aQueue(name, { cohort: "lab", cpu, ...rest });

test.each([
  { title: "its nominal quota", queues: [aQueue("a", { cpu: 4 }), aQueue("b", { cpu: 9 })], most: 4 },
  { title: "its cohort's idle quota", queues: [inLab("a", 2), inLab("b", 4)], most: 6 },
  { title: "its borrowing limit", queues: [inLab("a", { nominal: 2, borrow: 1 }), inLab("b", 4)], most: 3 },
  { title: "what others lend", queues: [inLab("a", 2), inLab("b", { nominal: 4, lend: 1 })], most: 3 },
  {
    title: "what is left once a lender uses what it keeps",
    queues: [inLab("a", 2), inLab("b", { nominal: 4, lend: 3 })],
    holders: [aHolder("theirs", "b", { cpu: 2 })],
    most: 4,
  },
  {
    title: "the limit of a cohort above it",
    cohorts: [aCohort("root", { cpu: 20 }), aCohort("lab", { parent: "root", cpu: { nominal: 1, borrow: 2 } })],
    queues: [inLab("a", 2), inLab("b", 4)],
    most: 9,
  },
  {
    title: "what a sibling cohort lends",
    cohorts: [aCohort("lab", { parent: "root" }), aCohort("ops", { parent: "root", cpu: { nominal: 1, lend: 3 } })],
    queues: [inLab("a", 2), aQueue("b", { cohort: "ops", cpu: 7 })],
    most: 5,
  },
  {
    title: "what an inactive queue has not borrowed",
    queues: [inLab("a", 5), inLab("b", 4)],
    holders: [aHolder("theirs", "b", { cpu: 6 })],
    inactive: ["b"],
    most: 3,
  },
  { title: "nothing of an inactive queue", queues: [inLab("a", 2), inLab("b", 4)], inactive: ["b"], most: 2 },
  {
    title: "what is not held in a flavor that its holder no longer lists",
    queues: [inLab("a", 5), aQueue("b", { cohort: "lab", flavors: { other: { cpu: 4 } } })],
    holders: [aHolder("theirs", "b", { cpu: 3 })],
    most: 2,
  },
  {
    title: "what an evicted job does not still hold",
    queues: [aQueue("a", { cpu: 4 })],
    holders: [aHolder("leaving", "a", { cpu: 3, evicted: true })],
    most: 1,
  },
])("a queue gets up to $title", ({ most, ...parts }) => {
  const reservedWith = (cpu) => onePass({ ...parts, jobs: [aJob("job", "a", { cpu })] }).reserved;
  expect(reservedWith(most)).toEqual(["job"]);
  expect(reservedWith(most + 0.001)).toEqual([]);
});

describe("order", () => {
  const jobs = [aJob("late", "a", { at: 3 }), aJob("big", "a", { cpu: 4, at: 2 }), aJob("early", "a", { at: 1 })];

  test("BestEffortFIFO lets a job pass one that does not fit", () => {
    expect(onePass({ queues: [aQueue("a", { cpu: 4 })], jobs }).reserved).toEqual(["early", "late"]);
  });

  test("StrictFIFO does not, and says who is ahead", () => {
    const { reserved, of } = onePass({ queues: [aQueue("a", { cpu: 4, strict: true })], jobs });
    expect(reserved).toEqual(["early"]);
    expect(of.late.message).toBe(
      "It waits its turn in ClusterQueue a, which admits strictly in order. Workload lab/big is first in line.",
    );
  });

  test("a preemptor goes first, then priority, then age", () => {
    const more = [aJob("urgent", "a", { priority: 9, at: 9 }), aJob("preemptor", "a", { at: 9, preemptingSince: 0 })];
    const { reserved } = onePass({ queues: [aQueue("a", { cpu: 9 })], jobs: [...jobs, ...more] });
    expect(reserved).toEqual(["preemptor", "urgent", "early", "big", "late"]);
  });

  test.each([
    { title: "a head within nominal quota beats a borrower", annotations: {}, winner: "owner" },
    { title: "queue priority beats that", annotations: { [OPTION.queuePriority]: "1" }, winner: "borrower" },
    {
      title: "a queue priority that is no integer is zero",
      annotations: { [OPTION.queuePriority]: "x" },
      winner: "owner",
    },
  ])("$title", ({ annotations, winner }) => {
    const queues = [inLab("a", 4), inLab("b", 0, { annotations })];
    const jobs = [aJob("borrower", "b", { cpu: 3, priority: 9 }), aJob("owner", "a", { cpu: 3 })];
    for (const fair of [false, true]) expect(onePass({ queues, jobs, fair }).reserved).toEqual([winner]);
  });

  test.each([
    { reclaim: "Never", reserved: [] },
    { reclaim: "Any", reserved: ["small"] },
  ])("a strict head that reclaims $reclaim and finds no victims lets in $reserved", ({ reclaim, reserved }) => {
    const queues = [inLab("a", 4, { strict: true, reclaim }), inLab("b", 0)];
    const jobs = [aJob("blocked", "a", { cpu: 4 }), aJob("small", "b")];
    expect(onePass({ queues, jobs, holders: [aHolder("own", "a")] }).reserved).toEqual(reserved);
  });
});

describe("partial admission", () => {
  const countsIn = (cpu, ...podSets) =>
    onePass({ queues: [aQueue("a", { cpu })], jobs: [aJob("job", "a", { podSets })] }).of.job.assignment?.map(
      ({ count }) => count,
    );

  test.each([
    [20, [10]],
    [7, [7]],
    [3, [3]],
    [2, undefined],
  ])("a quota of %d admits %o of 3 to 10 pods", (cpu, counts) => {
    expect(countsIn(cpu, aPodSet({ count: 10, minCount: 3 }))).toEqual(counts);
  });

  test("pod sets shrink in step", () => {
    const podSets = [aPodSet({ count: 10, minCount: 2 }), aPodSet({ name: "more", count: 5, minCount: 1 })];
    expect(countsIn(9, ...podSets)).toEqual([6, 3]);
  });
});

test("a queue that covers pods counts them", () => {
  const queues = [aQueue("a", { flavors: { default: { cpu: 100, pods: 3 } } })];
  const { reserved, of } = onePass({ queues, jobs: [aJob("x", "a", { count: 2 }), aJob("y", "a", { count: 2 })] });
  expect(reserved).toEqual(["x"]);
  expect(of.x.assignment[0].usage).toEqual({ cpu: 2000n, pods: 2n });
});

test.each([
  {
    job: { cpu: 16 },
    message:
      "It asks for 16 cpu, but ClusterQueue a can never grant more than 6 cpu in flavor default. Lower the request or use another queue.",
  },
  { job: { count: 20, minCount: 8 }, message: expect.stringContaining("at least 8 cpu, but ClusterQueue a can never") },
  {
    job: { cpu: 5 },
    reason: { code: "InsufficientQuota", queue: "a", asks: [{ resource: "cpu", quantity: "5" }] },
    message: expect.stringMatching(
      /^It asks for 5 cpu, more than is free in ClusterQueue a\. Flavor default has 3 cpu free \(the queue uses 3; nominal 2, limit 6\)\.$/,
    ),
  },
  { job: { requests: { gpu: 1 } }, message: expect.stringContaining("gpu, but ClusterQueue a has no quota for that") },
])("a job of $job is told why it waits", ({ job, ...told }) => {
  const parts = { queues: [inLab("a", 2), inLab("b", 4)], holders: [aHolder("held", "a", { cpu: 3 })] };
  expect(onePass({ ...parts, jobs: [aJob("job", "a", job)] }).of.job).toMatchObject({ kind: "wait", ...told });
});

test("a broken queue or tree harms only itself", () => {
  const cohorts = [
    aCohort("hen", { parent: "egg" }),
    aCohort("egg", { parent: "hen" }),
    aCohort("chick", { parent: "hen" }),
    aCohort("debt", { cpu: -1 }),
  ];
  const queues = [
    inLab("fine", 1),
    inLab("garbled", "lots"),
    aQueue("cyclic", { cohort: "chick", cpu: 1 }),
    aQueue("indebted", { cohort: "debt", cpu: 1 }),
  ];
  const jobs = ["fine", "garbled", "cyclic", "indebted", "absent"].map((queue) => aJob(queue, queue));
  const { reserved, of } = onePass({ cohorts, queues, jobs, holders: [aHolder("stray", "absent")] });
  expect(reserved).toEqual(["fine"]);
  expect(of.garbled.message).toContain('its nominalQuota for cpu in flavor default is "lots"');
  expect(of.cyclic.message).toContain("the parents of its cohort chick form a cycle");
  expect(of.indebted.message).toContain("Cohort debt admits nothing");
  expect(of.absent.message).toContain("ClusterQueue absent does not exist");
  expect([...queuesUnderCycle(cohorts, queues)]).toEqual(["cyclic"]);
});
