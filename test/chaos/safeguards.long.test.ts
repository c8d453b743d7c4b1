// Each storm has only the faults that one safeguard is for, and is run with it and without it.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { without } from "./direct.ts";
import { CLEAN_RUN, runStorm } from "./storm.ts";
import { startTappedFleet } from "./tapped-fleet.ts";

const cleanup = new AsyncDisposableStack();
let fleet;
beforeAll(async () => {
  fleet = await startTappedFleet(cleanup, { oldWorker: true, eventDelayMs: 300 });
});
afterAll(() => cleanup.disposeAsync());

const storm = (faults, jobs, patienceMs = undefined) =>
  runStorm(fleet, {
    seed: 3,
    patienceMs,
    jobs,
    faults,
    hooks: true,
    schedules: true,
    sweepEveryMs: 5000,
    longestStallMs: 1000,
  });

const CASES = [
  {
    safeguard: "finalizer",
    fault: "delete-finished",
    jobs: 12,
    kind: "doubleRuns",
    says: /ran again after it had finished/,
  },
  {
    safeguard: "status-translation",
    fault: "old-worker",
    jobs: 6,
    patienceMs: 40_000,
    kind: "lostJobs",
    says: /^job-/,
  },
  { safeguard: "429-is-an-answer", fault: "rate-limit", jobs: 1, kind: "lostWorkers", says: /^bystander-0 / },
  { safeguard: "cheap-liveness", fault: "slow-worker", jobs: 1, kind: "lostWorkers", says: /^bystander-0 / },
];

test("with every safeguard, the faults that they are for break no invariant", { timeout: 480_000 }, async () => {
  const faults = [...CASES.map(({ fault }) => fault), "delete-namespace"];
  const { violations, injected } = await storm(faults, 16);
  expect(violations).toEqual(CLEAN_RUN);
  expect(faults.filter((fault) => !injected[fault])).toEqual([]);
});

describe.each(CASES)("without $safeguard", ({ safeguard, fault, jobs, patienceMs, kind, says }) => {
  test(`${fault} turns the observer red`, async () => {
    await without(fleet, safeguard);
    const { violations, injected } = await storm([fault], jobs, patienceMs);
    const found = violations[kind].filter((each) => says.test(each));
    expect(found).not.toEqual([]);
    // Any more would have another cause.
    expect(found.length).toBeLessThanOrEqual(injected[fault]);
  });
});

test("without booked-room, gangs turn the observer red", async () => {
  await without(fleet, "booked-room");
  const { violations } = await runStorm(fleet, {
    seed: 3,
    jobs: 11,
    gangs: true,
    faults: [],
    hooks: true,
    schedules: true,
  });
  expect(violations.doubleBookings).not.toEqual([]);
});
