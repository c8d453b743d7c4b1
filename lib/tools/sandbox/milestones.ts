import { conditionOf, holds } from "../../model/api/conditions.ts";
import type { Workload } from "../../model/api/kueue/workload.ts";

export interface Milestone {
  readonly stage: "queued" | "admitted" | "placed" | "evicted" | "finished" | "failed";
  readonly detail: string;
}

/** Every stage that a Workload shows it has reached, in order. One version may show several that are new. */
export function milestonesOf(workload: Workload): Milestone[] {
  const { spec, status } = workload;
  const reserved = conditionOf(workload, "QuotaReserved");
  const finished = conditionOf(workload, "Finished");
  const reached: Milestone[] = [{ stage: "queued", detail: `in ${spec.queueName}, priority ${spec.priority ?? 0}` }];
  if (reserved?.status === "False" && finished?.status !== "True") {
    reached.push({ stage: "queued", detail: reserved.message });
  }
  if (status?.admission) {
    const used = status.admission.podSetAssignments.flatMap(({ resourceUsage = {} }) => Object.entries(resourceUsage));
    const amounts = used.map(([resource, amount]) => `${amount} ${resource}`).join(", ");
    reached.push({ stage: "admitted", detail: `by ClusterQueue ${status.admission.clusterQueue}: ${amounts}` });
  }
  if (status?.clusterName) reached.push({ stage: "placed", detail: `on ${status.clusterName}` });
  if (holds(workload, "Evicted")) {
    reached.push({ stage: "evicted", detail: conditionOf(workload, "Evicted")?.message ?? "" });
  }
  if (finished?.status === "True") {
    reached.push({ stage: finished.reason === "Succeeded" ? "finished" : "failed", detail: finished.message });
  }
  return reached;
}
