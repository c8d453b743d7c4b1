import { holds } from "../api/conditions.ts";
import type { BerthEvent } from "../api/events.ts";
import type { Workload } from "../api/kueue/workload.ts";
import { controllerOf, displayName, type ObjectMeta } from "../api/meta.ts";
import { isAdmitted, isFinished, isLeaving, OWN_CONDITION } from "../api/workload-state.ts";
import { needsSurvey } from "../dispatch/survey.ts";
import { isOrphaned, isSuspended, type Job, jobNameOf, nameOf, workloadNameOf } from "../jobs/job.ts";
import { nextJobStep } from "../jobs/next-step.ts";
import { makesJobs } from "../jobs/ownership.ts";
import { awaitsOutcome } from "../jobs/show-status.ts";
import { jobChanged } from "../workloads/store.ts";
import { withoutBacklog } from "./backlog.ts";

export interface Inventory {
  /** The queued jobs on the manager. */
  readonly jobs: readonly Job[];
  readonly unfinished: readonly Workload[];
  readonly finished: readonly ObjectMeta[];
}

/** A dispatched job that simply runs is `reconcile-cluster`'s to compare with its copy. */
function isRunningSmoothly(job: Job, workload: Workload): boolean {
  const hasEnded = job.kind.outcome(job.object) || isFinished(workload) || holds(workload, OWN_CONDITION.ended);
  const isBehind = job.kind.arePodsReady(job.object) !== holds(workload, "PodsReady");
  return isAdmitted(workload) && !isLeaving(workload) && !isSuspended(job) && !hasEnded && !isBehind;
}

function needsALook(job: Job, workload: Workload | undefined): boolean {
  try {
    const step = nextJobStep(job, workload);
    if (step.kind === "handToDispatch") return !isRunningSmoothly(job, step.workload);
    return step.kind !== "none" || (workload !== undefined && needsSurvey(workload));
  } catch {
    return true; // `reconcile-job` reports it, and no other job is held up.
  }
}

/** An event for each job and Workload that are not in step. */
export function outOfStep(inventory: Inventory, nowMs: number): BerthEvent[] {
  const { jobs, unfinished, finished } = inventory;
  const byName = new Map(unfinished.map((each) => [displayName(each.metadata), each]));
  const done = new Set(finished.map(displayName));
  const jobUids = new Set(jobs.map(({ object }) => object.metadata.uid));
  const parentUids = new Set(jobs.filter(({ kind }) => makesJobs(kind)).map(({ object }) => object.metadata.uid));

  const behind = jobs.flatMap((job) => {
    const key = displayName({ namespace: job.object.metadata.namespace, name: workloadNameOf(job) });
    if (parentUids.has(controllerOf(job.object)?.uid ?? "")) return [];
    const workload = byName.get(key);
    return (done.has(key) ? awaitsOutcome(job) : needsALook(job, workload)) ? [{ job, workload }] : [];
  });
  const ownerless = unfinished.filter(
    (each) => isOrphaned(each) || (jobNameOf(each) && !jobUids.has(controllerOf(each)?.uid ?? "")),
  );
  return [
    ...withoutBacklog(behind, inventory, nowMs).map(
      ({ job }): BerthEvent => ({
        type: "JobChanged",
        namespace: job.object.metadata.namespace ?? "",
        job: nameOf(job),
      }),
    ),
    ...ownerless.map(jobChanged),
  ];
}
