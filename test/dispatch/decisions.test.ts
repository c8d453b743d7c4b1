import { describe, expect, test } from "vitest";
import { absentSinceMs } from "../../lib/controllers/reconcile-cluster/lost-worker.ts";
import { missedChanges } from "../../lib/controllers/reconcile-cluster/missed-changes.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { copyOf, judge, stampFor } from "../../lib/model/copies/copy.ts";
import { renewed, withRunLease } from "../../lib/model/copies/run-lease.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { mergeJobStatus } from "../../lib/model/jobs/kinds/batch-job-status.ts";
import { podSetsOf } from "../../lib/model/jobs/pod-sets.ts";
import { lostWorkerTimeoutMs } from "../../lib/model/jobs/route.ts";
import { claimed, evicted, finished, refusedBy, released, reserved } from "../../lib/model/workload/transitions.ts";
import { upkeep } from "../../lib/scheduling/admission/upkeep.ts";
import { aCatalog, aWorkload } from "../dashboard/in-memory.ts";
import { quotaIn } from "../support/objects.ts";

const NOW = Date.parse("2030-01-01T00:00:00Z");
const HOUR = 3_600_000;
const owner = { origin: "multikueue", managerUid: "m" };
const admission = { clusterQueue: "q", podSetAssignments: [] };

const pending = { metadata: { name: "w", uid: "u" }, spec: { podSets: [], active: true } };
const reserve = (workload, id) =>
  reserved(workload, { id, admission, checks: ["mk"], clusters: { nominatedClusterNames: ["a", "b"] } }, NOW);
const nominated = reserve(pending, "1");
const onA = claimed(nominated, "a", "mk", NOW);
const leaving = (reason = "Preempted") => evicted(onA, { reason, message: "" }, NOW);
const done = (agoMs) => finished(onA, { reason: "Succeeded", message: "" }, NOW - agoMs);

const stamp = stampFor(owner, nominated, "a");
const aCopy = (spec, status) => ({ kind: batchJob, object: { metadata: stamp, spec, status } });
const ended = (type, reason) => ({ conditions: [{ type, status: "True", reason }] });

test.each([
  ["has no Workload", undefined, false, "superfluous"],
  ["is for an earlier Workload of that name", { ...onA, metadata: { name: "w", uid: "later" } }, false, "superfluous"],
  ["may yet be claimed", nominated, false, "inUse"],
  ["is claimed", onA, false, "inUse"],
  ["is claimed, and has finished before its Workload", onA, true, "inUse"],
  ["is claimed and being evicted", leaving(), false, "inUse"],
  ["lost the claim to another", claimed(nominated, "b", "mk", NOW), false, "superfluous"],
  ["has an older stamp", claimed(reserve(released(leaving(), NOW), "2"), "a", "mk", NOW), false, "superfluous"],
  ["outlived its release", released(leaving(), NOW), false, "superfluous"],
  ["outlived its lost worker", released(leaving("WorkerLost"), NOW), false, "survivor"],
  ["has just finished", done(0), true, "retained"],
  ["finished long ago", done(2 * HOUR), true, "superfluous"],
  ["still runs although its Workload has finished", done(0), false, "superfluous"],
])("a copy that %s", (_, workload, hasEnded, wanted) => {
  expect(judge({ metadata: stamp }, workload, { hasEnded, keepFinishedMs: HOUR, nowMs: NOW })).toBe(wanted);
});

test.each([0, 1, 3])("a copy admitted with 2 of 4 pods runs 2, after %i succeeded in an earlier copy", (succeeded) => {
  const metadata = { name: "j", annotations: { "kueue.x-k8s.io/job-min-parallelism": "2" } };
  const spec = { parallelism: 4, completions: 4, template: { spec: { containers: [] } } };
  const job = { kind: batchJob, object: { metadata, spec, status: { succeeded } } };
  const status = { admission: { ...admission, podSetAssignments: [{ name: "main", count: 2 }] } };
  const workload = { ...pending, spec: { podSets: podSetsOf(job) }, status };
  expect(copyOf(job, workload, { owner, cluster: "a", flavors: new Map() }).spec.parallelism).toBe(2);
});

describe("the status of a second copy", () => {
  const merged = (shown, remote) => mergeJobStatus({ status: shown }, { status: remote });

  test("lowers no count and moves no start time", () => {
    const status = merged(
      { failed: 2, succeeded: 3, startTime: "2030-01-01T00:00:00Z" },
      { active: 1, failed: 1, startTime: "2030-01-02T00:00:00Z" },
    );
    expect(status).toMatchObject({ active: 1, failed: 2, succeeded: 3, startTime: "2030-01-01T00:00:00Z" });
  });

  test("shows a verdict only once it is final", () => {
    const target = ended("FailureTarget").conditions;
    expect(merged({}, { conditions: target }).conditions).toEqual([]);
    expect(merged({}, { conditions: [...target, ...ended("Failed").conditions] }).conditions).toHaveLength(2);
  });
});

test.each([
  [30, undefined, 90],
  [30, 70, 70],
  [61, undefined, undefined],
])(
  "a lease of 60 s, renewed at %i s under an own deadline of %s, ends at %s",
  (ageSeconds, activeDeadlineSeconds, wanted) => {
    const copy = withRunLease(aCopy({ activeDeadlineSeconds }, { startTime: new Date(NOW).toISOString() }).object, 60);
    expect(renewed(copy, NOW + ageSeconds * 1000)?.spec.activeDeadlineSeconds).toBe(wanted);
  },
);

describe("the wait for a lost worker", () => {
  const annotated = (annotations) => ({ metadata: { annotations }, spec: { podSets: [{ template: {} }] } });
  const timeout = (value) => annotated({ "berth.dev/worker-lost-timeout": value });

  test.each([
    ["is the deployment's by default", annotated(), undefined, 900_000],
    ["is its queue's", annotated(), timeout("1m"), 60_000],
    ["is lengthened by a job", timeout("never"), timeout("1m"), Number.POSITIVE_INFINITY],
    ["is not shortened by a job", timeout("1s"), undefined, 900_000],
    ["outlasts a run lease and its pods' grace", annotated({ "berth.dev/run-lease": "5m" }), timeout("1m"), 335_000],
  ])("%s", (_, workload, clusterQueue, wanted) => {
    expect(lostWorkerTimeoutMs(workload, { clusterQueue }, 900_000)).toBe(wanted);
  });

  test("is over if the worker has been reached since its record was read", () => {
    const read = { metadata: { name: "a" }, status: { lostSince: new Date(NOW).toISOString() } };
    const conditions = [{ type: "Reachable", status: "True", lastTransitionTime: read.status.lostSince }];
    const fleet = ["a", "b"].map((name) => ({ metadata: { name }, status: { conditions } }));
    expect(absentSinceMs(read, fleet)).toBe(Number.POSITIVE_INFINITY);
  });

  test("leaves out the time in which no worker could be reached", () => {
    const at = (ms) => new Date(ms).toISOString();
    const lost = { metadata: { name: "a" }, status: { lostSince: at(NOW) } };
    const other = (status, sinceMs) => ({
      metadata: { name: "b" },
      status: { conditions: [{ type: "Reachable", status, lastTransitionTime: at(sinceMs) }] },
    });
    const since = (...others) => absentSinceMs(lost, [lost, ...others]);
    expect([since(other("True", NOW - HOUR)), since(other("True", NOW + HOUR)), since(other("False", NOW))]).toEqual([
      NOW,
      NOW + HOUR,
      Number.POSITIVE_INFINITY,
    ]);
  });
});

test.each([
  ["leaves a new running copy to its hook", NOW - 1000, { active: 1 }, 0],
  ["reports an older one", NOW + 1000, { active: 1 }, 1],
  ["reports a new copy that has ended", NOW - 1000, ended("Complete"), 1],
])("a look at a worker %s", (_, hookedAfterMs, status, events) => {
  const metadata = {
    ...stamp,
    finalizers: ["berth.dev/outcome"],
    name: "train",
    namespace: "lab",
    creationTimestamp: new Date(NOW).toISOString(),
  };
  const [copy, job] = [status, {}].map((each) => ({ kind: batchJob, object: { metadata, spec: {}, status: each } }));
  expect(missedChanges("a", [copy], [job], hookedAfterMs)).toHaveLength(events);
});

test("each worker's last refusal is recorded once", () => {
  const rounds = [
    ["a", "first"],
    ["b", "other"],
    ["a", "second"],
  ];
  const refused = rounds.reduce((workload, refusal) => refusedBy(workload, new Map([refusal]), NOW), nominated);
  expect(conditionOf(refused, "berth.dev/Refused").message).toBe("b: other\na: second");
});

test("an unplaced Workload whose flavor has left its queue is evicted, and not admitted with no worker", () => {
  const checks = { admissionChecks: [{ name: "mk", onFlavors: ["new"] }] };
  const spec = { resourceGroups: quotaIn("new", { cpu: "1" }), admissionChecksStrategy: checks };
  const catalog = aCatalog({
    clusterQueues: [clusterQueues.schema.parse({ metadata: { name: "q" }, spec })],
    checks: [{ metadata: { name: "mk" }, spec: { controllerName: KUEUE.multiKueue } }],
  });
  const holding = (flavor) => {
    const held = { clusterQueue: "q", podSetAssignments: [{ name: "main", flavors: { cpu: flavor } }] };
    const clusters = { nominatedClusterNames: ["a"] };
    return reserved(aWorkload("w"), { id: "1", admission: held, checks: ["mk"], clusters }, NOW);
  };
  expect(upkeep(holding("new"), catalog, NOW)).toBeUndefined();
  expect(conditionOf(upkeep(holding("old"), catalog, NOW), "Evicted").reason).toBe("AdmissionCheck");
});
