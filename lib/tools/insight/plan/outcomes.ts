import type { Workload } from "../../../model/api/kueue/workload.ts";
import { holdsQuota } from "../../../model/workload/phase.ts";
import type { JobReport } from "../jobs.ts";

export const OUTCOMES = ["Runs", "Starts", "Preempted", "Evicted", "Waits", "Blocked", "Stopped", "NotQueued"] as const;

export interface PlannedJob
  extends Pick<JobReport, "namespace" | "name" | "kind" | "reason">,
    Partial<Pick<JobReport, "queue" | "clusterQueue" | "priority" | "position" | "cluster" | "pods" | "requests">> {
  /** `Runs` held its quota in the files already, and keeps it. */
  readonly outcome: (typeof OUTCOMES)[number];
  readonly flavors?: readonly string[];
}

interface History {
  readonly heldQuota: boolean;
  readonly eviction: { readonly reason: string; readonly message: string } | undefined;
}

function outcomeOf(
  job: JobReport,
  workload: Workload,
  { heldQuota, eviction }: History,
): Pick<PlannedJob, "outcome" | "reason"> {
  if (eviction) {
    const then = holdsQuota(workload) ? `It starts again on ${job.cluster ?? "the manager"}.` : job.reason;
    const reason = then === eviction.message ? then : `${eviction.message} ${then}`;
    return { outcome: eviction.reason === "Preempted" ? "Preempted" : "Evicted", reason };
  }
  if (holdsQuota(workload)) return { outcome: heldQuota ? "Runs" : "Starts", reason: "" };
  return { outcome: job.state === "Blocked" || job.state === "Stopped" ? job.state : "Waits", reason: job.reason };
}

export function plannedJob(job: JobReport, workload: Workload, history: History): PlannedJob {
  const { namespace, name, kind, queue, clusterQueue, priority, position, cluster, pods, requests } = job;
  const assigned = workload.status?.admission?.podSetAssignments.flatMap(({ flavors = {} }) => Object.values(flavors));
  const flavors = [...new Set(assigned)].sort();
  const outcome = outcomeOf(job, workload, history);
  return {
    namespace,
    name,
    kind,
    ...outcome,
    queue,
    clusterQueue,
    priority,
    position,
    cluster,
    flavors,
    pods,
    requests,
  };
}
