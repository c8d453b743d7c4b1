import { describe, expect, test } from "vitest";
import { fenced } from "../../lib/clients/manager/jobs.ts";
import { inPlace } from "../../lib/controllers/dispatch/executor.ts";
import { nextStep } from "../../lib/controllers/dispatch/next-step.ts";
import { onPlainWorker } from "../../lib/controllers/dispatch/plain-worker.ts";
import { afterLoss, fateOf } from "../../lib/controllers/reconcile-cluster/lost-worker.ts";
import { COPY_FINALIZER, KUEUE } from "../../lib/model/api/names.ts";
import { stampFor } from "../../lib/model/copies/copy.ts";
import { withRunLease } from "../../lib/model/copies/run-lease.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { newWorkloadFor } from "../../lib/model/jobs/workload-for.ts";
import { lostReservationOf, phaseOf } from "../../lib/model/workload/phase.ts";
import { stored, withStatus } from "../../lib/model/workload/stored-state.ts";
import { claimed, evicted, reserved } from "../../lib/model/workload/transitions.ts";
import { aJob } from "../support/objects.ts";

const at = (second) => `2030-01-01T00:00:0${second}Z`;
const NOW = Date.parse(at(0));
const owner = { origin: "multikueue", managerUid: "m" };
const admission = { clusterQueue: "q", podSetAssignments: [] };

const jobWith = (spec, status, request) => ({
  kind: batchJob,
  object: { ...aJob("lab", "train", { spec, ...request }), status },
});
const ended = (type, second = 5, reason) => ({
  conditions: [{ type, status: "True", reason, lastTransitionTime: at(second) }],
});
const deleted = (object, finalizers = [COPY_FINALIZER]) => ({
  ...object,
  metadata: { ...object.metadata, finalizers, deletionTimestamp: at(5) },
});
const evict = (workload) => evicted(workload, { reason: "Preempted", message: "" }, NOW);

const job = jobWith({ suspend: true, managedBy: KUEUE.multiKueue });
const reserve = (clusters, checks = ["mk"]) =>
  reserved(newWorkloadFor(job, NOW), { id: "1", admission, checks, clusters }, NOW);
const nominated = reserve({ nominatedClusterNames: ["a", "b"] });
const onA = claimed(nominated, "a", "mk", NOW);

const aCopy = (spec, status) => ({ metadata: stampFor(owner, nominated, "a"), spec, status });
const held = aCopy({ suspend: true });
const expired = ended("Failed", 5, "DeadlineExceeded");
const lapsed = withRunLease(aCopy({}, expired), 60);

describe("on a plain worker, dispatch", () => {
  const stragglers = stored.ending.write(onA, { reason: "Failed", message: "" }, NOW);
  const partlyDone = withStatus(onA, { reclaimablePods: [{ name: "main", count: 3 }] });
  const renewedTooLate = {
    ...withRunLease(aCopy({ activeDeadlineSeconds: 90 }), 60),
    spec: { activeDeadlineSeconds: 90 },
    status: { startTime: at(0), ...expired },
  };
  const failedAt = (second) => deleted(aCopy({}, ended("Failed", second)));

  test.each([
    ["offers a reserved job", nominated, undefined, "offer", { dueCheck: "mk" }],
    ["offers nothing before the other checks are Ready", nominated, undefined, "wait"],
    [
      "offers no job that has changed",
      nominated,
      undefined,
      "handBack",
      { job: jobWith(job.object.spec, {}, { queue: "b" }) },
    ],
    ["offers no job that has ended", nominated, undefined, "finish", { job: jobWith({}, ended("Complete")) }],
    ["releases an unclaimed reservation at once", evict(nominated), undefined, "release"],
    [
      "completes the claim of a copy that was taken back",
      reserve({ clusterName: "a" }),
      aCopy({}),
      "claim",
      { dueCheck: "mk" },
    ],
    ["starts a held copy", onA, held, "start"],
    ["starts nothing for a job that is gone", onA, held, "handBack", { job: undefined }],
    ["shows a started copy", onA, aCopy({}), "show"],
    ["makes an absent copy again", onA, undefined, "create"],
    ["takes a copy with an older stamp for absent", onA, { ...held, metadata: {} }, "create"],
    ["starts nothing once evicted", evict(onA), held, "stop"],
    ["starts nothing once being deleted", deleted(onA), held, "stop"],
    ["starts nothing once its job has ended", stragglers, held, "stop"],
    ["releases only when the copy is absent", evict(onA), undefined, "release"],
    ["takes a result that came during an eviction", evict(onA), aCopy({}, ended("Complete")), "recordResult"],
    ["takes no failure that came with its own deletion", evict(onA), failedAt(5), "stop"],
    [
      "takes a success that came with the copy's deletion",
      evict(onA),
      deleted(aCopy({}, ended("Complete", 9))),
      "recordResult",
    ],
    ["takes a failure that came before a deletion", onA, failedAt(4), "recordResult"],
    ["takes no failure that came after a deletion", onA, failedAt(6), "allowDeletion"],
    ["awaits the hook for a failure in the second of a deletion", onA, failedAt(5), "awaitHook"],
    ["takes that failure if the hook says nothing", onA, failedAt(5), "recordResult", { deletion: "unreported" }],
    ["leaves that failure if the deletion came first", onA, failedAt(5), "allowDeletion", { deletion: "interrupted" }],
    ["waits for a copy that it has let go", onA, deleted(aCopy({}), []), "wait"],
    ["requeues an absent copy that had given quota back", partlyDone, undefined, "evict"],
    ["requeues after a lapsed lease", onA, lapsed, "evict"],
    ["requeues after a lapse, although a late renewal reached its own deadline", onA, renewedTooLate, "evict"],
    [
      "fails at the job's own deadline",
      onA,
      withRunLease(aCopy({ activeDeadlineSeconds: 9 }, expired), 60),
      "recordResult",
    ],
    ["finishes once the stragglers are gone", stragglers, undefined, "finish"],
  ])("%s", async (_, workload, object, wanted, more = {}) => {
    const executor = onPlainWorker({ owner, worker: { name: "a" } });
    const observed = await executor.observe(workload, object && { kind: batchJob, object });
    expect(nextStep({ job, workload, ...observed, ...more }).kind).toBe(wanted);
  });
});

describe("in place, dispatch", () => {
  const admitted = reserve({}, []);
  const stopped = (status) => ({ kind: batchJob, object: fenced(jobWith({}, status), admitted) });

  test.each([
    ["starts an admitted job", admitted, jobWith({ suspend: true }), "start"],
    ["starts nothing before its checks are Ready", reserve({}), jobWith({ suspend: true }), "wait"],
    ["starts no job that has grown", admitted, jobWith({ suspend: true }, {}, { pods: 2 }), "handBack"],
    ["shows a started one", admitted, jobWith({}), "show"],
    ["fences one that is suspended already", evict(admitted), jobWith({ suspend: true }), "stop"],
    ["keeps the quota while it is active", evict(admitted), stopped({ active: 1 }), "stop"],
    ["releases once it has stopped", evict(admitted), stopped({}), "release"],
    ["takes a result that came during an eviction", evict(admitted), stopped(ended("Complete")), "recordResult"],
    ["leaves a Workload without a job to reconcile-job", evict(admitted), undefined, "handBack"],
  ])("%s", async (_, workload, job, wanted) => {
    expect(nextStep({ job, workload, ...(await inPlace({}).observe(workload, job)) }).kind).toBe(wanted);
  });
});

test.each([
  ["is requeued", job, "Pending", "1"],
  ["is requeued although its job is gone", undefined, "Pending", "1"],
  ["finishes if its result had reached the manager", jobWith({}, ended("Complete")), "Finished", undefined],
])("a Workload on a lost worker %s", (_, job, phase, lost) => {
  const next = afterLoss(onA, job, 60_000, NOW);
  expect([phaseOf(next).name, lostReservationOf(next)]).toEqual([phase, lost]);
});

test.each([
  ["is in use", aCopy({}), "inUse", "leave"],
  ["has been replaced", aCopy({}), "superfluous", "remove"],
  ["still runs", aCopy({}), "survivor", "offerBack"],
  ["has finished", aCopy({}, ended("Failed")), "survivor", "takeResult"],
  ["has finished and been deleted", deleted(aCopy({}, ended("Complete"))), "survivor", "takeResult"],
  ["was deleted as it ran", deleted(aCopy({})), "survivor", "remove"],
  ["was stopped by its lease", lapsed, "survivor", "remove"],
])("on a worker that returns, a copy that %s", (_, object, judgement, wanted) => {
  expect(fateOf({ kind: batchJob, object }, judgement)).toBe(wanted);
});
