import { setTimeout as sleep } from "node:timers/promises";
import type { Detail, JobName, PendingWrite } from "../api/events.ts";
import { type Workload, workloads } from "../api/kueue/workload.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { holdsQuota, isAdmitted, isDispatched, isFinished, isLeaving } from "../api/workload-state.ts";
import type { After } from "../jobs/carry-out.ts";
import { type Job, jobNameOf, owns } from "../jobs/job.ts";
import { JOB_KINDS, kindNamed, resourceOf } from "../jobs/kinds.ts";
import { awaitCommit, readAfter } from "../kube/commit.ts";
import { retrying } from "../kube/retry.ts";
import type { Services } from "../runtime/services.ts";
import { retryingStep } from "../workloads/retry.ts";
import { closeWorkload, saveWorkloadStatus } from "../workloads/store.ts";
import { claimed } from "../workloads/transitions.ts";
import { adopt, isInherited } from "./adopt.ts";
import { isHeld, protocolOf } from "./copy.ts";
import { CONTACT_FAILED, type Errand, onWorker } from "./errand.ts";
import { setFinalizer } from "./finalizer.ts";
import { carryOutFollowStep } from "./follow.ts";
import { failedAsItWasDeleted, nextFollowStep } from "./follow-step.ts";
import { readOffer, whyEnded } from "./offer.ts";
import { ownCheckIfDue, place } from "./place.ts";
import { isCurrent, ownerOf } from "./stamp.ts";
import { readCopy, runsKueue, tidy, type Visit } from "./visit.ts";

const MOST_STEPS = 8;
const MOST_BLIPS = 2;
const AFTER_BLIP_MS = 1000;
/** If a deletion interrupted a copy, the event that says so has this long to come. */
const HOOK_EVENT_MS = 5000;

async function whyWithdrawn(visit: Visit, workload: Workload, copy: Job | undefined): Promise<string | undefined> {
  if (isLeaving(workload) || !(copy ? protocolOf(copy) === "Kueue" : runsKueue(visit.worker))) return undefined;
  if (!copy) return "its copy there was deleted";
  const offer = await readOffer(visit, workload);
  return (
    whyEnded(offer) ?? (offer && !isAdmitted(offer) && isHeld(copy) ? "its Kueue took the admission back" : undefined)
  );
}

/** Looks at one worker: the copy first and the Workload second, as every start and every deletion requires. */
async function attend(errand: Errand, visit: Visit, name: string, progress: Progress): Promise<After | "elsewhere"> {
  const { services, owner, kind, key } = errand;
  const { client, name: cluster } = visit.worker;
  const { after } = progress;
  const isAboutCopy = after?.plural === kind.plural;
  if (!isAboutCopy) await awaitCommit(client, after);
  const object = await readAfter(isAboutCopy ? after : undefined, async () => (await readCopy(visit))?.object);
  const found = object && { kind, object };
  const workload = await services.manager.get(workloads, { namespace: key.namespace, name });

  if (!workload || !holdsQuota(workload) || workload.status?.clusterName !== cluster) {
    const awaitsClaim = workload && found && holdsQuota(workload) && !workload.status?.clusterName;
    if (!awaitsClaim || !isCurrent(owner, found.object, workload, cluster)) await tidy(visit, name);
    else if (isBeingDeleted(found.object)) await setFinalizer(client, found, false);
    return "elsewhere";
  }
  if (found && isInherited(owner, found, workload)) return adopt(visit, found, workload).then(() => "again");
  const own = withJobOf(errand, workload);
  // A copy that was taken back from a lost worker was claimed by its reservation.
  const check = isAdmitted(workload) || isLeaving(workload) ? undefined : await ownCheckIfDue(own, workload);
  if (check)
    return saveWorkloadStatus(services.manager, workload, claimed(workload, cluster, check, Date.now())).then(
      () => "again",
    );

  const copy = found && isCurrent(owner, found.object, workload, cluster) ? found : undefined;
  const wasInterrupted = isLeaving(workload) || (copy && progress.interruptedUid === copy.object.metadata.uid) === true;
  if (copy && failedAsItWasDeleted(copy) && !wasInterrupted && !progress.hasAwaitedHook) {
    progress.hasAwaitedHook = true;
    return sleep(HOOK_EVENT_MS, "again" as const);
  }
  const claim = { workload, copy, wasInterrupted, withdrawal: await whyWithdrawn(visit, workload, copy) };
  return carryOutFollowStep(own, visit, claim, nextFollowStep(claim));
}

/** A later job of the same name is not this Workload's. */
const withJobOf = (errand: Errand, workload: Workload): Errand =>
  errand.job && !owns(errand.job, workload) ? { ...errand, job: undefined } : errand;

interface Progress {
  /** The worker to look at first. */
  cluster: string | undefined;
  after: PendingWrite | undefined;
  /** The copy that the event saw deleted before it had an outcome. */
  readonly interruptedUid: string | undefined;
  hasAwaitedHook?: boolean;
  blips: number;
}

async function step(
  services: Services,
  detail: Detail<"DispatchDue">,
  name: JobName,
  progress: Progress,
): Promise<After> {
  const { manager } = services;
  const kind = kindNamed(name.kind);
  if (!kind)
    throw new Error(`Malformed event: ${name.kind} is not one of ${JOB_KINDS.map((each) => each.kind).join(", ")}.`);
  const key = { namespace: detail.namespace, name: name.name };
  const object = await manager.get(resourceOf(kind), key);
  const errand = { services, owner: await ownerOf(services), kind, key, job: object && { kind, object } };

  const { cluster } = progress;
  let hasFailed = false;
  if (cluster) {
    const result = await onWorker(errand, cluster, (visit) => attend(errand, visit, detail.workload, progress));
    progress.after = undefined;
    if (result === "done" || result === "again") return result;
    hasFailed = result !== "elsewhere" && result.reason === CONTACT_FAILED;
  }

  const workload = await manager.get(workloads, { namespace: key.namespace, name: detail.workload });
  const claim = workload?.status?.clusterName;
  if (!workload) {
    // A later job of this name may have been waiting for the copy to go.
    if (errand.job) await services.publish([{ type: "JobChanged", namespace: detail.namespace, job: name }]);
  } else if (claim && claim !== cluster) {
    progress.cluster = claim;
    return "again";
  } else if (claim && hasFailed && isLeaving(workload) && progress.blips++ < MOST_BLIPS) {
    // If the worker is back before `reconcile-cluster` looks, its copy is in step with the job and brings no event.
    return sleep(AFTER_BLIP_MS, "again" as const);
  } else if (isFinished(workload) && (isDispatched(workload) || isBeingDeleted(workload)))
    await closeWorkload(manager, workload);
  else if (holdsQuota(workload) && !claim && isDispatched(workload)) await place(withJobOf(errand, workload), workload);
  return "done";
}

/** Runs one Workload on a worker, mirrors its status, and cleans up. */
export async function dispatchWorkload(services: Services, detail: Detail<"DispatchDue">): Promise<void> {
  const { manager, remainingMs } = services;
  const { after, cluster } = detail;
  const name = await retrying(remainingMs, async () => {
    if (!after?.cluster) await awaitCommit(manager, after);
    if (detail.job) return detail.job;
    const workload = await manager.get(workloads, { namespace: detail.namespace, name: detail.workload });
    return workload && jobNameOf(workload);
  });
  const progress: Progress = {
    cluster,
    after: after?.cluster === cluster ? after : undefined,
    interruptedUid: after?.interrupts ? after.uid : undefined,
    blips: 0,
  };
  for (let steps = 0, next: After = "again"; name && next === "again" && steps < MOST_STEPS; steps++) {
    next = await retryingStep(services, () => step(services, detail, name, progress));
  }
}
