import { dispatchDue, jobChanged } from "../../clients/manager/commit.ts";
import type { BerthEvent } from "../../model/api/events.ts";
import { controllerOf, displayName } from "../../model/api/meta.ts";
import type { Workload } from "../../model/api/workload.ts";
import {
  isOrphaned,
  isSuspended,
  type Job,
  jobNameOf,
  makesJobs,
  nameOf,
  workloadNameOf,
} from "../../model/jobs/job.ts";
import { awaitsOutcome, nextJobStep } from "../../model/jobs/next-job-step.ts";
import { consumesRequest } from "../../model/provisioning/answer.ts";
import { awaitsWorkers, isIn, targetCluster } from "../../model/workload/phase.ts";
import type { Inventory } from "./inventory.ts";

/** A job that is out of step with its Workload, and the event that would bring it into step. */
export interface Laggard {
  readonly job: Job;
  readonly workload: Workload | undefined;
  readonly event: BerthEvent;
}

/** A dispatched job that simply runs is `reconcile-cluster`'s to compare with its copy. */
function isRunningSmoothly(job: Job, workload: Workload): boolean {
  const isInStep = isIn(workload, job.kind.arePodsReady(job.object) ? "Running" : "Starting");
  return targetCluster(workload) !== undefined && isInStep && !isSuspended(job) && !job.kind.outcome(job.object);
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
      return isRunningSmoothly(job, step.workload) ? undefined : dispatchDue(step.workload);
    return step.kind !== "none" || (workload && awaitsWorkers(workload)) ? lookAt(job) : undefined;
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

/** An event for each Workload whose ProvisioningRequest may have an answer that no hook reported, and that is no laggard. */
export function forRequests({ unfinished }: Inventory): BerthEvent[] {
  const mayHaveNews = (workload: Workload) =>
    isIn(workload, "Reserved")
      ? !targetCluster(workload)
      : isIn(workload, "Starting", "Running") && consumesRequest(workload);
  return unfinished.filter((each) => mayHaveNews(each) && jobNameOf(each)).map(dispatchDue);
}

/** An event for each Workload whose job is gone. */
export function forOwnerless({ jobs, unfinished }: Inventory): BerthEvent[] {
  const jobUids = new Set(jobs.map(({ object }) => object.metadata.uid));
  return unfinished
    .filter((each) => isOrphaned(each) || (jobNameOf(each) && !jobUids.has(controllerOf(each)?.uid ?? "")))
    .map(jobChanged);
}
