import type { Workload } from "../api/kueue/workload.ts";
import { controllerOf, isBeingDeleted } from "../api/meta.ts";
import { KUEUE } from "../api/names.ts";
import { holdsQuota, isAdmitted, isDispatched, isEvicted, isFinished, isLeaving } from "../api/workload-state.ts";
import { mergePatch } from "../kube/merge-patch.ts";
import { statusDiffers, withProgress } from "../workloads/progress.ts";
import { closed } from "../workloads/store.ts";
import { endOf } from "../workloads/transitions.ts";
import { isQueued, isSuspended, type Job, managedByOf, owns, prebuiltWorkloadOf } from "./job.ts";
import type { Outcome } from "./job-kind.ts";
import { whyUnqueueable } from "./job-problems.ts";
import { hasOutdatedPriority } from "./priority.ts";
import { awaitsOutcome, recordedOutcome } from "./show-status.ts";
import { inStepWith, stillFits } from "./workload-for.ts";

export type JobStep =
  | { readonly kind: "none" }
  | { readonly kind: "suspend"; readonly why: string }
  | { readonly kind: "report"; readonly problem: string }
  | { readonly kind: "createWorkload" }
  | { readonly kind: "showOutcome"; readonly outcome: Outcome }
  | { readonly kind: "discard"; readonly workload: Workload; readonly why: string }
  | { readonly kind: "finish"; readonly workload: Workload; readonly end: { reason: string; message: string } }
  | {
      readonly kind: "adopt" | "update" | "start" | "stop" | "progress" | "close" | "handToDispatch";
      readonly workload: Workload;
    };

const NONE = { kind: "none" } as const;
const suspendUnlessSo = (job: Job, why: string): JobStep | undefined =>
  isSuspended(job) ? undefined : { kind: "suspend", why };

function withoutWorkload(job: Job): JobStep {
  if (!isQueued(job.object) || isBeingDeleted(job.object) || job.kind.outcome(job.object)) return NONE;
  const suspend = suspendUnlessSo(job, "It has no Workload that holds quota.");
  if (suspend) return suspend;
  const prebuilt = prebuiltWorkloadOf(job.object);
  const problem = prebuilt
    ? `its prebuilt Workload ${prebuilt} does not exist, or is another job's`
    : whyUnqueueable(job);
  return problem ? { kind: "report", problem } : { kind: "createWorkload" };
}

/** Brings the Workload's spec in line with the job. */
function specStep(job: Job, workload: Workload): JobStep | undefined {
  if (!isQueued(job.object)) return { kind: "discard", workload, why: "The job names no queue any more." };
  const problem = whyUnqueueable(job);
  if (problem) return { kind: "discard", workload, why: `The job can no longer be queued: ${problem}.` };
  const isFrozen = holdsQuota(workload) || prebuiltWorkloadOf(job.object) !== undefined;
  if (isFrozen && !stillFits(job, workload)) return { kind: "discard", workload, why: "The job no longer matches it." };
  if (prebuiltWorkloadOf(job.object)) return undefined;
  const outdated = hasOutdatedPriority(job, workload) || mergePatch(workload, inStepWith(job, workload));
  return outdated ? { kind: "update", workload } : undefined;
}

function localStep(job: Job, workload: Workload): JobStep {
  if (isAdmitted(workload) && isSuspended(job)) return { kind: "start", workload };
  const suspend = isAdmitted(workload) ? undefined : suspendUnlessSo(job, "Its Workload is not admitted.");
  if (suspend) return suspend;
  // A dispatched job's status tells of its last copy, and the next one starts from zero.
  if (!holdsQuota(workload) && managedByOf(job) === KUEUE.multiKueue) return NONE;
  return statusDiffers(workload, withProgress(workload, job, 0)) ? { kind: "progress", workload } : NONE;
}

/** It was prebuilt for the job, or has lost the owner reference to it. */
function isMeantFor({ object }: Job, { metadata }: Workload): boolean {
  const jobUid = metadata.labels?.[KUEUE.jobUid];
  return jobUid === undefined ? prebuiltWorkloadOf(object) !== undefined : jobUid === object.metadata.uid;
}

/** What to do next about a job on the manager. `workload` is the object of its Workload's name, read after the job. */
export function nextJobStep(job: Job, workload: Workload | undefined): JobStep {
  if (workload && !controllerOf(workload) && !isBeingDeleted(job.object) && isMeantFor(job, workload)) {
    return { kind: "adopt", workload };
  }
  if (!workload || !owns(job, workload)) return withoutWorkload(job);

  const outcome = job.kind.outcome(job.object);
  if (isFinished(workload)) {
    if (mergePatch(workload, closed(workload)))
      return { kind: isDispatched(workload) ? "handToDispatch" : "close", workload };
    if (outcome) return NONE;
    const unshown = awaitsOutcome(job) && recordedOutcome(workload);
    return (
      suspendUnlessSo(job, "Its Workload has finished.") ?? (unshown ? { kind: "showOutcome", outcome: unshown } : NONE)
    );
  }
  if (isDispatched(workload)) {
    return (
      (isLeaving(workload) || outcome ? undefined : specStep(job, workload)) ?? { kind: "handToDispatch", workload }
    );
  }
  if (outcome) return { kind: "finish", workload, end: endOf(outcome) };
  if (isBeingDeleted(workload) || (isEvicted(workload) && holdsQuota(workload))) return { kind: "stop", workload };
  return specStep(job, workload) ?? localStep(job, workload);
}
