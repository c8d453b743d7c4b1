import type { Pod } from "../../model/api/core.ts";
import type { BerthEvent } from "../../model/api/events.ts";
import { controllerOf, displayName, type KubeObject } from "../../model/api/meta.ts";
import type { Workload } from "../../model/api/workload.ts";
import { isElastic } from "../../model/jobs/elastic.ts";
import {
  isOrphaned,
  isSuspended,
  type Job,
  jobNameOf,
  makesJobs,
  nameOf,
  namesPods,
  ownerUidOf,
  workloadNameOf,
} from "../../model/jobs/job.ts";
import { awaitsOutcome, nextJobStep } from "../../model/jobs/next-job-step.ts";
import { isMember, workloadNameOfPod } from "../../model/pods/member.ts";
import { nextPodsStep } from "../../model/pods/next-pods-step.ts";
import { consumesRequest } from "../../model/provisioning/answer.ts";
import { dispatchDue, jobChanged, podChanged } from "../../model/workload/announce.ts";
import { workerHomeOf } from "../../model/workload/home.ts";
import { awaitsWorkers, copyCluster, isIn } from "../../model/workload/phase.ts";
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
  return (
    copyCluster(workload) !== undefined &&
    isInStep &&
    !isElastic(workload) &&
    !isSuspended(job) &&
    !job.kind.outcome(job.object)
  );
}

const lookAt = (job: Job): BerthEvent => ({
  type: "JobChanged",
  namespace: job.object.metadata.namespace ?? "",
  home: job.home,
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
      ? !copyCluster(workload)
      : isIn(workload, "Starting", "Running") && consumesRequest(workload);
  return unfinished.filter((each) => mayHaveNews(each) && jobNameOf(each)).map(dispatchDue);
}

/** An event for each Workload whose job is gone. */
export function forOwnerless({ home, jobs, unfinished, finished }: Inventory): BerthEvent[] {
  const jobUids = new Set(jobs.map(({ object }) => object.metadata.uid));
  // On the manager, Kubernetes' collector takes the finished ones.
  return [...unfinished, ...(home ? finished.map((metadata) => ({ metadata })) : [])]
    .filter((each) => workerHomeOf(each) === home && !namesPods(jobNameOf(each)))
    .filter((each) => isOrphaned(each) || (jobNameOf(each) && !jobUids.has(ownerUidOf(each) ?? "")))
    .map(jobChanged);
}

/** An event for each pod or pod group that is out of step with its Workload, and for each such Workload without pods. */
export function forPods({ home, pods = [], unfinished, finished }: Inventory, nowMs: number): BerthEvent[] {
  const isOwn = (workload: KubeObject) => workerHomeOf(workload) === home && namesPods(jobNameOf(workload));
  const keyOf = (pod: Pod) => displayName({ namespace: pod.metadata.namespace, name: workloadNameOfPod(pod, home) });
  const byWorkload = Map.groupBy(pods, keyOf);
  const events: BerthEvent[] = [];
  const podsOf = ({ metadata }: KubeObject) => {
    const own = byWorkload.get(displayName(metadata)) ?? [];
    byWorkload.delete(displayName(metadata));
    return own;
  };
  for (const workload of unfinished.filter(isOwn)) {
    const isDue = nextPodsStep(podsOf(workload), workload, nowMs).kind !== "none" || awaitsWorkers(workload);
    if (isDue) events.push(jobChanged(workload));
  }
  for (const workload of finished.map((metadata) => ({ metadata })).filter(isOwn)) {
    const own = podsOf(workload);
    if (!own.length || own.some(isMember)) events.push(jobChanged(workload));
  }
  for (const own of byWorkload.values()) {
    const pod = own.find(isMember);
    if (pod) events.push(podChanged(pod, home));
  }
  return events;
}
