import { holds } from "../api/conditions.ts";
import type { BerthEvent } from "../api/events.ts";
import type { Workload } from "../api/kueue/workload.ts";
import { controllerOf, displayName } from "../api/meta.ts";
import { isAdmitted, isFinished, isLeaving, OWN_CONDITION } from "../api/workload-state.ts";
import { needsSurvey } from "../dispatch/survey.ts";
import { isOrphaned, isSuspended, type Job, jobNameOf, nameOf, workloadNameOf } from "../jobs/job.ts";
import { nextJobStep } from "../jobs/next-step.ts";
import { makesJobs } from "../jobs/ownership.ts";
import { awaitsOutcome } from "../jobs/show-status.ts";
import { dispatchDue, jobChanged } from "../workloads/store.ts";
import type { Inventory } from "./inventory.ts";

/** A job that is out of step with its Workload, and the event that would bring it into step. */
export interface Laggard {
  readonly job: Job;
  readonly workload: Workload | undefined;
  readonly event: BerthEvent;
}

/** A dispatched job that simply runs is `reconcile-cluster`'s to compare with its copy. */
function isRunningSmoothly(job: Job, workload: Workload): boolean {
  const hasEnded = job.kind.outcome(job.object) || isFinished(workload) || holds(workload, OWN_CONDITION.ended);
  const isBehind = job.kind.arePodsReady(job.object) !== holds(workload, "PodsReady");
  return isAdmitted(workload) && !isLeaving(workload) && !isSuspended(job) && !hasEnded && !isBehind;
}

const lookAt = (job: Job): BerthEvent => ({
  type: "JobChanged",
  namespace: job.object.metadata.namespace ?? "",
  job: nameOf(job),
});

function eventFor(job: Job, workload: Workload | undefined): BerthEvent | undefined {
  try {
    const step = nextJobStep(job, workload);
    if (step.kind === "handToDispatch")
      return isRunningSmoothly(job, step.workload)
        ? undefined
        : dispatchDue(step.workload, step.workload.status?.clusterName);
    return step.kind !== "none" || (workload && needsSurvey(workload)) ? lookAt(job) : undefined;
  } catch {
    return lookAt(job); // `reconcile-job` reports it, and no other job is held up.
  }
}

export function laggardsIn({ jobs, unfinished, finished }: Inventory): Laggard[] {
  const byName = new Map(unfinished.map((each) => [displayName(each.metadata), each]));
  const done = new Set(finished.map(displayName));
  const parentUids = new Set(jobs.filter(({ kind }) => makesJobs(kind)).map(({ object }) => object.metadata.uid));
  return jobs.flatMap((job) => {
    const key = displayName({ namespace: job.object.metadata.namespace, name: workloadNameOf(job) });
    if (parentUids.has(controllerOf(job.object)?.uid ?? "")) return [];
    const workload = byName.get(key);
    const event = done.has(key) ? awaitsOutcome(job) && lookAt(job) : eventFor(job, workload);
    return event ? [{ job, workload, event }] : [];
  });
}

/** An event for each Workload whose job is gone. */
export function forOwnerless({ jobs, unfinished }: Inventory): BerthEvent[] {
  const jobUids = new Set(jobs.map(({ object }) => object.metadata.uid));
  return unfinished
    .filter((each) => isOrphaned(each) || (jobNameOf(each) && !jobUids.has(controllerOf(each)?.uid ?? "")))
    .map(jobChanged);
}
