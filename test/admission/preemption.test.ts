import { describe, expect, test } from "vitest";
import { OPTION } from "../../lib/model/api/names.ts";
import { aCohort, aHolder, aJob, aQueue, aSnapshot, onePass, settle } from "./builders.ts";

const inLab = (name, cpu, rest) => aQueue(name, { cohort: "lab", cpu, ...rest });
const shielded = { annotations: { [OPTION.reclaimable]: "false" } };

describe.each([false, true])("with fair sharing %s", (fair) => {
  test.each([
    { within: "Never", holder: { priority: 0 }, evicts: false },
    { within: "LowerPriority", holder: { priority: 4 }, evicts: true },
    { within: "LowerPriority", holder: { priority: 5, at: 9 }, evicts: false },
    { within: "LowerOrNewerEqualPriority", holder: { priority: 5, at: 9 }, evicts: true },
    { within: "LowerOrNewerEqualPriority", holder: { priority: 5, at: 1 }, evicts: false },
    { within: "LowerOrNewerEqualPriority", holder: { priority: 6, at: 9 }, evicts: false },
  ])("withinClusterQueue $within evicts $holder: $evicts", ({ within, holder, evicts }) => {
    const parts = { fair, queues: [aQueue("a", { cpu: 1, within })], holders: [aHolder("held", "a", holder)] };
    const { victims } = onePass({ ...parts, jobs: [aJob("job", "a", { priority: 5, at: 5 })] });
    expect(victims).toEqual(evicts ? { held: "InClusterQueue" } : {});
  });

  test.each([
    { title: "Never", reclaim: "Never", evicts: false },
    { title: "LowerPriority, from a lower one", reclaim: "LowerPriority", priority: 4, evicts: true },
    { title: "LowerPriority, from an equal", reclaim: "LowerPriority", priority: 5, evicts: false },
    { title: "Any, from a higher one", priority: 9, evicts: true },
    { title: "Any, from a shielded queue", lender: shielded, evicts: false },
    { title: "Any, from under a shielded cohort", cohorts: [aCohort("lab", shielded)], evicts: false },
    { title: "Any, from an inactive queue", inactive: ["b"], evicts: false },
  ])("reclaimWithinCohort $title", ({ reclaim = "Any", priority, lender, evicts, ...parts }) => {
    const queues = [inLab("a", 1, { reclaim }), inLab("b", 0, lender)];
    const holders = [aHolder("guest", "b", { priority })];
    const { victims } = onePass({ ...parts, fair, queues, holders, jobs: [aJob("job", "a", { priority: 5 })] });
    expect(victims).toEqual(evicts ? { guest: "InCohortReclamation" } : {});
  });

  test("a shielded queue still preempts its own jobs", () => {
    const queues = [aQueue("a", { cpu: 1, within: "LowerPriority", ...shielded })];
    const { victims } = onePass({
      fair,
      queues,
      holders: [aHolder("low", "a")],
      jobs: [aJob("job", "a", { priority: 1 })],
    });
    expect(victims).toEqual({ low: "InClusterQueue" });
  });

  test.each([
    { title: "the lowest priority", held: { x: { priority: 2 }, y: { priority: 1 } }, victims: ["y"] },
    { title: "the latest reservation", held: { x: { reservedAt: 1 }, y: { reservedAt: 2 } }, victims: ["y"] },
    { title: "one that is leaving", held: { x: {}, y: { priority: 3, evicted: true } }, victims: ["y"] },
    { title: "no more than it needs", cpu: 3, held: { x: {}, y: { cpu: 3, priority: 1 } }, victims: ["y"] },
    { title: "nobody in vain", cpu: 2, held: { x: {}, y: { priority: 9 } }, victims: [] },
  ])("it takes $title", ({ cpu = 1, held, victims }) => {
    const holders = Object.entries(held).map(([name, holder]) => aHolder(name, "a", holder));
    const total = Object.values(held).reduce((sum, { cpu = 1 }) => sum + cpu, 0);
    const queues = [aQueue("a", { cpu: total, within: "LowerPriority" })];
    const pass = onePass({ fair, queues, holders, jobs: [aJob("job", "a", { cpu, priority: 5 })] });
    expect(Object.keys(pass.victims)).toEqual(victims);
  });

  test("it takes from a queue only down to its nominal quota", () => {
    const queues = [inLab("a", 2, { reclaim: "Any" }), inLab("b", 1), inLab("c", 0)];
    const holders = [aHolder("b1", "b"), aHolder("b2", "b"), aHolder("c1", "c", { priority: 9 })];
    const { victims } = onePass({ fair, queues, holders, jobs: [aJob("job", "a", { cpu: 2 })] });
    expect(Object.keys(victims).sort()).toEqual(["b1", "c1"]);
  });
});

test.each([
  { borrow: undefined, evicts: false },
  { borrow: { policy: "LowerPriority" }, evicts: true },
  { borrow: { policy: "LowerPriority", maxPriorityThreshold: 3 }, evicts: true },
  { borrow: { policy: "LowerPriority", maxPriorityThreshold: 2 }, evicts: false },
])("borrowWithinCohort $borrow evicts a borrower of priority 3: $evicts", ({ borrow, evicts }) => {
  const queues = [inLab("a", 0, { reclaim: "Any", borrow }), inLab("b", 0), inLab("c", 1)];
  const holders = [aHolder("guest", "b", { priority: 3 })];
  const { victims } = onePass({ queues, holders, jobs: [aJob("job", "a", { priority: 5 })] });
  expect(victims).toEqual(evicts ? { guest: "InCohortReclaimWhileBorrowing" } : {});
});

test("a queue reclaims its cohort's quota from outside that cohort, but not from a sibling", () => {
  const cohorts = [aCohort("lab", { parent: "root", cpu: 2 })];
  const queues = [inLab("a", 0, { reclaim: "Any" }), inLab("b", 0), aQueue("c", { cohort: "root", cpu: 0 })];
  const holders = [aHolder("sibling", "b"), aHolder("stranger", "c", { priority: 9 })];
  const { victims } = onePass({ cohorts, queues, holders, jobs: [aJob("job", "a")] });
  expect(victims).toEqual({ stranger: "InCohortReclamation" });
});

describe("while victims leave", () => {
  const queues = [inLab("a", 4, { reclaim: "Any", within: "LowerPriority" }), inLab("b", 0)];
  const preemptor = aJob("preemptor", "a", { cpu: 4, priority: 5, preemptingSince: 0 });
  const leaving = aHolder("leaving", "b", { cpu: 2, evicted: true });

  test("nobody takes the quota that they have freed", () => {
    const jobs = [preemptor, aJob("own", "a", { priority: 9 }), aJob("other", "b", { priority: 9 })];
    const { reserved, of } = onePass({ queues, holders: [leaving], jobs });
    expect(reserved).toEqual([]);
    expect(of.preemptor).toMatchObject({ kind: "preempt", victims: [{ holder: leaving }] });
  });

  test("the preemptor chooses no more of them, and does so afterwards", () => {
    const parts = { queues, holders: [leaving, aHolder("intruder", "b", { cpu: 2 })], jobs: [preemptor] };
    expect(Object.keys(onePass(parts).victims)).toEqual(["leaving"]);
    expect(settle(aSnapshot(parts))).toMatchObject({ running: ["preemptor"], evictions: ["intruder"] });
  });

  test("others get what is free now, not what will be", () => {
    const queues = [inLab("a", 3, { reclaim: "Any" }), inLab("b", 0), inLab("c", 0), inLab("d", 9)];
    const jobs = [aJob("job", "a", { cpu: 3 }), aJob("x", "b", { cpu: 2 }), aJob("y", "c", { cpu: 2 })];
    const pass = onePass({ queues, jobs, holders: [aHolder("huge", "b", { cpu: 10 })] });
    expect(pass).toMatchObject({ reserved: ["x"], victims: { huge: "InCohortReclamation" } });
  });

  test("two preemptors do not count on one victim", () => {
    const queues = [inLab("a", 1, { reclaim: "Any" }), inLab("b", 0), inLab("c", 1, { reclaim: "Any" })];
    const holders = [aHolder("b1", "b"), aHolder("b2", "b")];
    const parts = { queues, holders, jobs: [aJob("x", "a"), aJob("y", "c")] };
    expect(onePass(parts).of).toMatchObject({ x: { kind: "preempt" }, y: { kind: "wait" } });
    expect(settle(aSnapshot(parts)).running).toEqual(["x", "y"]);
  });
});

test("a queue of higher priority does not take back what was freed for a preemptor", () => {
  const queues = [inLab("a", 1, { reclaim: "Any" }), inLab("b", 0, { annotations: { [OPTION.queuePriority]: "5" } })];
  const outcome = settle(aSnapshot({ queues, holders: [aHolder("guest", "b")], jobs: [aJob("owner", "a")] }));
  expect(outcome).toMatchObject({ running: ["owner"], evictions: ["guest"] });
});

test.each([
  { title: "a newcomer", job: {}, evicts: true },
  { title: "an often preempted senior", job: { preemptions: 3, priority: 9 }, evicts: true },
  { title: "an often preempted junior", job: { preemptions: 3 }, evicts: false },
  { title: "one that began to preempt in the second when it reserved", job: { preemptingSince: 5000 }, evicts: true },
  { title: "one that was already preempting when it reserved", job: { preemptingSince: 1000 }, evicts: false },
])("a job that was preempted three times yields to $title: $evicts", ({ job, evicts }) => {
  const queues = [inLab("a", 1, { reclaim: "Any" }), inLab("b", 0)];
  const holders = [aHolder("held", "b", { priority: 5, preemptions: 3, reservedAt: 5000 })];
  const { victims, of } = onePass({ queues, holders, jobs: [aJob("job", "a", job)] });
  expect(Object.keys(victims)).toEqual(evicts ? ["held"] : []);
  if (!evicts) expect(of.job.keepsHead).toBe("preemptingSince" in job);
});
