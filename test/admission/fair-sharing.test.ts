import * as fc from "fast-check";
import { expect, test } from "vitest";
import { OPTION } from "../../lib/model/api/names.ts";
import { weightedShares } from "../../lib/scheduling/engine/forest.ts";
import { aCohort, aHolder, aJob, aQueue, aSnapshot, onePass, settle, settleEach } from "./builders.ts";

const sharer = (name, rest) => aQueue(name, { cohort: "lab", cpu: 0, reclaim: "Any", ...rest });
const many = (build, queue, count, rest) =>
  Array.from({ length: count }, (_, at) => build(`${queue}${at}`, queue, { at, ...rest }));
const countsByQueue = (names) =>
  Object.fromEntries([...Map.groupBy(names, ([queue]) => queue)].map(([q, all]) => [q, all.length]));
const cohorts = [aCohort("lab", { cpu: 8 })];

test("weights of 1 and 3 split a full cohort 1 to 3, with no eviction to spare", () => {
  const queues = [sharer("a"), sharer("b", { weight: 3 })];
  const parts = { fair: true, cohorts, queues, holders: many(aHolder, "a", 8), jobs: many(aJob, "b", 8) };
  const { running, evictions } = settle(aSnapshot(parts));
  expect(countsByQueue(running)).toEqual({ a: 2, b: 6 });
  expect(evictions).toHaveLength(6);
});

test.each([
  { weight: 1, winner: "x" },
  { weight: 3, winner: "y" },
])("the last free CPU goes to the lower share (weight $weight)", ({ weight, winner }) => {
  const holders = [aHolder("a0", "a", { cpu: 2 }), aHolder("b0", "b", { cpu: 5 })];
  const parts = { fair: true, cohorts, queues: [sharer("a"), sharer("b", { weight })], holders };
  expect(onePass({ ...parts, jobs: [aJob("x", "a"), aJob("y", "b", { priority: 9 })] }).reserved).toEqual([winner]);
});

test("cohorts compete before the queues in them", () => {
  const queues = [sharer("a"), sharer("b", { cohort: "team" }), sharer("c", { cohort: "team" })];
  const parts = { fair: true, cohorts: [...cohorts, aCohort("team", { parent: "lab" })], queues };
  const jobs = [...many(aJob, "b", 8), ...many(aJob, "c", 8)];
  const { running } = settle(aSnapshot({ ...parts, holders: many(aHolder, "a", 8), jobs }));
  expect(countsByQueue(running)).toEqual({ a: 4, b: 2, c: 2 });
});

test.each([
  { fair: false, says: "true", evicts: true },
  { fair: true, says: "false", evicts: false },
  { fair: true, says: undefined, evicts: true },
  { fair: false, says: undefined, evicts: false },
])("with a default of $fair, a root that says $says evens out shares: $evicts", ({ fair, says, evicts }) => {
  const cohorts = [aCohort("lab", { cpu: 8, annotations: says && { [OPTION.fairSharing]: says } })];
  const parts = { fair, cohorts, queues: [sharer("a"), sharer("b")], holders: many(aHolder, "a", 8) };
  expect(onePass({ ...parts, jobs: [aJob("job", "b")] }).victims).toEqual(evicts ? { a0: "InCohortFairSharing" } : {});
});

test.each([
  { strategies: ["LessThanOrEqualToFinalShare"], evicts: false },
  { strategies: ["LessThanInitialShare"], evicts: true },
  { strategies: ["LessThanOrEqualToFinalShare", "LessThanInitialShare"], evicts: true },
])("$strategies evicts a queue's only, larger job: $evicts", ({ strategies, evicts }) => {
  const parts = { fair: true, strategies, cohorts, queues: [sharer("a"), sharer("b")] };
  const { victims } = onePass({ ...parts, holders: [aHolder("big", "a", { cpu: 8 })], jobs: [aJob("job", "b")] });
  expect(Object.keys(victims)).toEqual(evicts ? ["big"] : []);
});

test("a share is the most borrowed resource over all flavors, by weight, rounded up", () => {
  const flavors = (cpu, gpu) => ({ east: { cpu, gpu }, west: { cpu, gpu } });
  const queues = [
    sharer("a", { flavors: flavors(1, 0), weight: 2 }),
    sharer("b", { flavors: flavors(5, 3) }),
    sharer("c", { flavors: flavors(0, 0), weight: 0 }),
    aQueue("classic", { cohort: "other", cpu: 1 }),
  ];
  const holders = [
    aHolder("a1", "a", { flavor: "east", requests: { cpu: 2, gpu: 1 } }),
    aHolder("a2", "a", { flavor: "west", requests: { cpu: 2, gpu: 1 } }),
    aHolder("c1", "c", { flavor: "west" }),
  ];
  const cohorts = [aCohort("lab", { annotations: { [OPTION.fairSharing]: "true" } })];
  const shares = weightedShares(aSnapshot({ cohorts, queues, holders }));
  expect(Object.fromEntries(shares.queues)).toEqual({ a: 167, b: 0, c: Number.MAX_SAFE_INTEGER });
  expect(Object.fromEntries(shares.cohorts)).toEqual({ lab: 0 });
});

const oneByOne = (leaving) => leaving.slice(0, 1);

test.each([undefined, oneByOne])("victims do not get back in ahead of a large preemptor", (stop) => {
  const start = aSnapshot({
    fair: true,
    cohorts,
    queues: [sharer("a"), sharer("b")],
    holders: many(aHolder, "a", 4, { cpu: 2 }),
  });
  const jobs = [6, 5, 4, 3].map((cpu, at) => aJob(`b${cpu}`, "b", { cpu, at: 10 + at }));
  expect(settleEach(start, jobs, { stop })).toMatchObject({ running: ["a2", "a3", "b4"], evictions: ["a0", "a1"] });
  expect(settle({ ...start, candidates: jobs }, { stop }).evictions).toEqual(["a0", "a1"]);
});

test("a circle of priority and fair share ends, in any order of arrival", async () => {
  const queues = [sharer("a", { cpu: 1, within: "LowerPriority" }), sharer("b", { weight: 3 })];
  const jobs = ["a 2 12", "a 1 23", "a 3 17", "a 6 9", "a 6 28", "a 6 19", "b 3 11", "b 4 19"];
  const orders = await fc.sample(fc.shuffledSubarray(jobs, { minLength: jobs.length }), { seed: 1, numRuns: 60 });
  const evictions = [jobs, jobs.toReversed(), ...orders].map((order, run) => {
    const arrivals = order.map((job, at) => {
      const [queue, cpu, priority] = job.split(" ");
      return aJob(job, queue, { cpu, priority: Number(priority), at });
    });
    return settleEach(aSnapshot({ fair: true, cohorts, queues }), arrivals, { stop: run % 2 ? oneByOne : undefined })
      .evictions.length;
  });
  expect(Math.max(...evictions)).toBeLessThan(30);
});
