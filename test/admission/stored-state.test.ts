import { describe, expect, test } from "vitest";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { lostReservationOf, phaseOf } from "../../lib/model/workload/phase.ts";
import {
  deactivationIn,
  isReservationOf,
  newReservationId,
  stored,
  withConditions,
} from "../../lib/model/workload/stored-state.ts";
import { evicted, finished, released, reserved, waiting } from "../../lib/model/workload/transitions.ts";

// The statuses here are literal, as release 623820d wrote them. They must go on reading as they do.

const AT = "2026-01-01T00:00:00Z";
const AT_MS = Date.parse(AT);
const is = (type, status, reason, message) => ({ type, status, reason, message, lastTransitionTime: AT });
const aWorkload = (conditions, status = {}, { active = true, ...metadata } = {}) => ({
  metadata: { name: "job", namespace: "lab", uid: "1", resourceVersion: "41", ...metadata },
  spec: { active, podSets: [] },
  status: { conditions, ...status },
});

const admission = { clusterQueue: "a", podSetAssignments: [{ name: "main", count: 1 }] };
const RESERVED = [
  is("QuotaReserved", "True", "QuotaReserved", "It holds quota in ClusterQueue a."),
  is("berth.dev/Reservation", "True", "Reserved", "41-0a1b2c3d"),
];
const ADMITTED = [...RESERVED, is("Admitted", "True", "Admitted", "It holds quota and has passed every check.")];
const READY = [...ADMITTED, is("PodsReady", "True", "Started", "All its pods are ready or have succeeded.")];
const onWorker = { admission, clusterName: "w" };
const reservation = { id: "41-0a1b2c3d", admission, cluster: "w", candidates: [] };
const BEHIND = "It waits its turn in ClusterQueue a. Workload lab/first is first in line.";
const NO_QUEUE = "LocalQueue lab/main does not exist.";
const LOST = [
  is("QuotaReserved", "False", "Pending", "Its worker was lost."),
  is("Evicted", "True", "WorkerLost", "Its worker was lost."),
  is("berth.dev/Reservation", "False", "WorkerLost", "41-0a1b2c3d"),
  is("berth.dev/LeftCluster", "True", "WorkerLost", "w: Its worker was lost."),
];

test.each([
  ["a new one", aWorkload(undefined), { name: "Pending", reason: { code: "Unexamined" } }],
  [
    "one in line",
    aWorkload([is("QuotaReserved", "False", "Pending", BEHIND)]),
    { name: "Pending", reason: { code: "Unrecorded", message: BEHIND } },
  ],
  [
    "an inadmissible one",
    aWorkload([is("QuotaReserved", "False", "Inadmissible", NO_QUEUE)]),
    { name: "Blocked", reason: { code: "Unrecorded", message: NO_QUEUE } },
  ],
  [
    "a nominated one",
    aWorkload(RESERVED, { admission, nominatedClusterNames: ["w", "x"] }),
    { name: "Reserved", reservation: { ...reservation, cluster: undefined, candidates: ["w", "x"] } },
  ],
  ["a claimed one", aWorkload(ADMITTED, onWorker), { name: "Starting", reservation }],
  [
    "one that Kueue admitted",
    aWorkload([ADMITTED[0], ADMITTED[2]], onWorker),
    { name: "Starting", reservation: { ...reservation, id: AT } },
  ],
  ["one with ready pods", aWorkload(READY, onWorker), { name: "Running", reservation }],
  [
    "a preempted one",
    aWorkload([...READY, is("Evicted", "True", "Preempted", "Preempted.")], onWorker),
    {
      name: "Stopping",
      reservation,
      cause: { code: "Evicted", reason: "Preempted", message: "Preempted.", sinceMs: AT_MS },
    },
  ],
  [
    "a deleted one",
    aWorkload(READY, onWorker, { deletionTimestamp: AT }),
    { name: "Stopping", reservation, cause: { code: "Deleted", sinceMs: AT_MS } },
  ],
  [
    "one whose job has ended",
    aWorkload([...READY, is("berth.dev/Ended", "True", "Failed", "Its job failed.")], onWorker),
    {
      name: "Stopping",
      reservation,
      cause: { code: "Ended", ending: { reason: "Failed", message: "Its job failed.", atMs: AT_MS }, sinceMs: AT_MS },
    },
  ],
  [
    "a released one",
    aWorkload(LOST),
    { name: "Pending", reason: { code: "Unrecorded", message: "Its worker was lost." } },
  ],
  ["a deactivated one", aWorkload(LOST, {}, { active: false }), { name: "Stopped" }],
  [
    "a finished one, which keeps its admission",
    aWorkload([...READY, is("Finished", "True", "Succeeded", "Its job succeeded.")], onWorker),
    { name: "Finished", ending: expect.objectContaining({ reason: "Succeeded" }), sinceMs: AT_MS },
  ],
])("the phase of %s", (_, workload, phase) => {
  expect(phaseOf(workload)).toEqual(phase);
});

test("what format 1 stored reads back", () => {
  const workload = aWorkload([
    ...LOST,
    is("berth.dev/Preempting", "True", "VictimsChosen", "It stays first in its queue."),
    is("berth.dev/Refused", "True", "CopyRefused", "w: denied: no quota\nx: forbidden"),
  ]);
  expect(lostReservationOf(workload)).toBe("41-0a1b2c3d");
  expect(stored.departure.read(workload)).toEqual({ cluster: "w", reason: "WorkerLost", atMs: AT_MS });
  expect(stored.preempting.read(workload)).toEqual({ sinceMs: AT_MS });
  expect(Object.fromEntries(stored.refusals.read(workload).byCluster)).toEqual({
    w: "denied: no quota",
    x: "forbidden",
  });
});

test("a reservation's id tells what was granted", () => {
  expect(newReservationId(aWorkload([]), admission)).toBe("41-402b026b");
  expect(isReservationOf("7-402b026b", admission)).toBe(true);
  expect(isReservationOf("7-402b026b", { ...admission, clusterQueue: "b" })).toBe(false);
});

test.each([
  ["Deactivated", { cause: undefined }],
  ["DeactivatedDueToRequeuingLimitExceeded", { cause: "RequeuingLimitExceeded" }],
  ["Preempted", undefined],
])("the deactivation in the reason %s", (reason, deactivation) => {
  expect(deactivationIn(reason)).toEqual(deactivation);
});

describe("the reason to wait", () => {
  const behind = (head, queue = "a") => ({ code: "Behind", queue, isStrict: false, detail: { head } });
  const inLine = waiting(aWorkload([]), "Pending", behind("lab/first"), AT_MS);
  const codeOn = (workload) => conditionOf(workload, "berth.dev/Waiting");

  test("is stored with its sentence, without the detail", () => {
    expect(inLine.status.conditions).toEqual([
      is("QuotaReserved", "False", "Pending", BEHIND),
      is("berth.dev/Waiting", "True", "Behind", '3a912eea {"queue":"a","isStrict":false}'),
    ]);
    expect(phaseOf(inLine).reason).toEqual({ code: "Behind", queue: "a", isStrict: false });
  });

  test.each([
    ["with a code", inLine],
    ["with a sentence alone", aWorkload([is("QuotaReserved", "False", "Pending", BEHIND)])],
  ])("%s is written again for another cause, and not for another detail", (_, workload) => {
    expect(stored.waiting.matches(workload, behind("lab/second"))).toBe(true);
    expect(stored.waiting.matches(workload, behind("lab/first", "b"))).toBe(false);
    expect(stored.waiting.matches(workload, { code: "Paused" })).toBe(false);
  });

  test("loses its code when Kueue or an earlier release changes the sentence", () => {
    const changed = withConditions(inLine, AT_MS, {
      type: "QuotaReserved",
      holds: false,
      reason: "Pending",
      message: "Other.",
    });
    expect(phaseOf(changed).reason).toEqual({ code: "Unrecorded", message: "Other." });
    expect(stored.waiting.matches(changed, behind("lab/first"))).toBe(false);
  });

  test("is its sentence where the code is unknown", () => {
    const later = aWorkload([inLine.status.conditions[0], { ...codeOn(inLine), reason: "OfALaterRelease" }]);
    expect(phaseOf(later).reason).toEqual({ code: "Unrecorded", message: BEHIND });
  });

  test("is stored as a sentence alone if it is long, and then left alone", () => {
    const long = { code: "PlacementFailed", problem: "x".repeat(10_000) };
    const workload = waiting(inLine, "Pending", long, AT_MS);
    expect(codeOn(workload)).toBeUndefined();
    expect(stored.waiting.matches(workload, long)).toBe(true);
  });

  test.each([
    ["reserves", reserved(inLine, { id: "1", admission, checks: [], clusters: {} }, AT_MS)],
    ["is deactivated", released(evicted(inLine, { reason: "Deactivated", message: "" }, AT_MS), AT_MS)],
    ["finishes", finished(inLine, { reason: "Failed", message: "" }, AT_MS)],
  ])("goes when the Workload %s", (_, workload) => {
    expect(codeOn(workload)).toBeUndefined();
  });
});
