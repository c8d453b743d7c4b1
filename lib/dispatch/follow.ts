import type { Workload } from "../api/kueue/workload.ts";
import { messageOf } from "../api/problems.ts";
import { isLeaving, OWN_CONDITION } from "../api/workload-state.ts";
import type { After } from "../jobs/carry-out.ts";
import { isSuspended, type Job } from "../jobs/job.ts";
import { resourceOf } from "../jobs/kinds.ts";
import { endedAtMs, isWatchedClosely, podsEndWithin } from "../jobs/live-pods.ts";
import { Contradiction } from "../jobs/pod-additions.ts";
import { stillFits } from "../jobs/workload-for.ts";
import { ignoring, isRefusal } from "../kube/errors.ts";
import { mergePatch } from "../kube/merge-patch.ts";
import { log } from "../runtime/log.ts";
import { Ration } from "../runtime/ration.ts";
import { reportProgress } from "../workloads/report-progress.ts";
import { jobChanged, saveWorkloadStatus } from "../workloads/store.ts";
import { type Eviction, endOf, evicted, refusedBy, withConditions } from "../workloads/transitions.ts";
import { started } from "./copy.ts";
import { ensureCopy } from "./ensure-copy.ts";
import { type Errand, finish, release, tell } from "./errand.ts";
import { dropFinalizer, setFinalizer } from "./finalizer.ts";
import type { Claim, FollowStep } from "./follow-step.ts";
import { mirrorStatus } from "./mirror-status.ts";
import { isCurrent } from "./stamp.ts";
import { readCopy, removeAndWait, tidy, type Visit } from "./visit.ts";

/** An operator is given this long to stop the pods that outlive their job, before the copy and its logs are deleted. */
const STRAGGLER_WAIT_MS = 5000;

/** In a burst this Event is left out, since the job's label says the same. */
const startNotices = new Ration(1, 20);

async function show(errand: Errand, { worker }: Visit, workload: Workload, copy: Job): Promise<void> {
  const { services, job } = errand;
  if (!job) return services.publish([jobChanged(workload)]);
  await mirrorStatus(services.manager, job, copy, worker.name);
  if (isSuspended(job) && startNotices.spend())
    await tell(errand, { reason: "Started", message: `Started on ${worker.name}.` });
  await reportProgress(services, workload, copy);
}

/**
 * `workload` claims this worker and was read after `copy`. The start is on condition of the copy's UID, and a release
 * waits until that UID is gone, so however late this write lands it cannot start a second copy.
 */
export async function startAndShow(errand: Errand, visit: Visit, workload: Workload, copy: Job): Promise<void> {
  const patch = mergePatch(copy.object, started(copy, workload));
  try {
    if (patch)
      await visit.worker.client.patch(resourceOf(copy.kind), { ...copy.object.metadata, resourceVersion: "" }, patch);
  } catch (error) {
    if (!isRefusal(error, 400, 403, 404, 422)) throw error;
    // If the copy was replaced meanwhile, its going brings another event.
    if ((await readCopy(visit))?.object.metadata.uid !== copy.object.metadata.uid) return;
    await evictAsRefused(visit, workload, `it refused the start: ${error.explanation}`);
    return visit.services.publish([jobChanged(workload)]);
  }
  await show(errand, visit, workload, copy);
}

async function evict({ services }: Visit, read: Workload, eviction: Eviction, base: Workload = read): Promise<After> {
  await saveWorkloadStatus(services.manager, read, evicted(base, eviction, Date.now()));
  return "again";
}

function evictAsRefused(visit: Visit, workload: Workload, why: string): Promise<After> {
  const { name } = visit.worker;
  const noted = refusedBy(workload, new Map([[name, why]]), Date.now());
  return evict(visit, workload, { reason: "Refused", message: `It had to leave ${name}: ${why}` }, noted);
}

async function recreate(errand: Errand, visit: Visit, workload: Workload): Promise<After> {
  const { job, services } = errand;
  const outcome = job?.kind.outcome(job.object);
  if (outcome) return finish(errand, workload, endOf(outcome)).then(() => "done");
  if (!job || !stillFits(job, workload)) return services.publish([jobChanged(workload)]).then(() => "done");
  if (!(await podsAreGone(visit, workload))) return "done";
  try {
    const made = await ensureCopy(visit, job, workload);
    if (made.kind === "refused") return await evictAsRefused(visit, workload, made.why);
    return made.kind === "copy" ? "again" : "done";
  } catch (error) {
    if (!(error instanceof Contradiction)) throw error;
    return evictAsRefused(visit, workload, error.message);
  }
}

async function recordResult(
  errand: Errand,
  visit: Visit,
  workload: Workload,
  step: FollowStep & { kind: "recordResult" },
): Promise<After> {
  const { services, job } = errand;
  const { copy, end } = step;
  try {
    if (job) await mirrorStatus(services.manager, job, copy, visit.worker.name);
  } catch (error) {
    // The quota must not be held for ever because the manager refuses a write to the job.
    if (!isRefusal(error, 400, 422)) throw error;
    log.error("The manager refused a job's final status", { reason: messageOf(error) });
    await tell(errand, { reason: "StatusRefused", message: error.explanation, warning: true });
  }
  const { endsAfterPods } = copy.kind;
  const showsNoPods = endsAfterPods && (copy.kind.copyEndedAfterPods?.(copy.object) ?? true);
  if (!showsNoPods && !(await podsAreGone(visit, workload))) {
    // An older controller of such a kind has told its pods to end, so the copy stays for the logs of the others.
    if (endsAfterPods && !isLeaving(workload)) {
      if (isWatchedClosely(endedAtMs(copy))) await services.publish([jobChanged(workload)]);
      return "done";
    }
    const ended = withConditions(workload, Date.now(), { type: OWN_CONDITION.ended, holds: true, ...end });
    await saveWorkloadStatus(services.manager, workload, ended);
    return "again";
  }
  await finish(errand, workload, end);
  if (!job || workload.metadata.deletionTimestamp || !services.parameters.keepFinished)
    await tidy(visit, workload.metadata.name);
  else await dropFinalizer(visit.worker.client, copy.kind, copy.object.metadata);
  return "done";
}

/** A copy that someone deleted in the background goes before its pods do. Those that linger are looked at each minute. */
async function podsAreGone({ worker }: Visit, workload: Workload): Promise<boolean> {
  return (await ignoring([403], podsEndWithin(worker.client, workload, STRAGGLER_WAIT_MS))) ?? true;
}

/** The copy has to be seen absent after the Workload was seen leaving: in between, it may have been made again. */
async function isStillAbsent(visit: Visit, workload: Workload): Promise<boolean> {
  const copy = await readCopy(visit);
  return !copy || !isCurrent(visit.owner, copy.object, workload, visit.worker.name);
}

export async function carryOutFollowStep(
  errand: Errand,
  visit: Visit,
  { workload }: Claim,
  step: FollowStep,
): Promise<After> {
  switch (step.kind) {
    case "recordResult":
      return recordResult(errand, visit, workload, step);
    case "evict":
      return evict(visit, workload, step.eviction);
    case "recreate":
      return recreate(errand, visit, workload);
    case "remove":
      return (await removeAndWait(visit, step.copy)) ? "again" : "done";
    case "allowDeletion":
      await setFinalizer(visit.worker.client, step.copy, false);
      return "again";
    case "finish":
    case "release":
      if (!(await isStillAbsent(visit, workload))) return "again";
      if (!(await podsAreGone(visit, workload))) break;
      await (step.kind === "finish" ? finish(errand, workload, step.end) : release(errand, workload));
      await tidy(visit, workload.metadata.name);
      break;
    case "start":
      await startAndShow(errand, visit, workload, step.copy);
      break;
    case "show":
      // One that MultiKueue or an earlier release made has none.
      await setFinalizer(visit.worker.client, step.copy, true);
      await show(errand, visit, workload, step.copy);
      break;
    case "wait":
      break;
  }
  return "done";
}
