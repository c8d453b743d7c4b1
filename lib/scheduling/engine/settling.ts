// Kueue's rules can evict in a circle, since priority, nominal quota and fair share each rank Workloads differently.
// Whoever is caught in a circle soon becomes a veteran, and the two rules here end every run of evictions:
// a preemptor that is never admitted spares the veterans that reserve after it began, and one that is admitted again
// and again is a veteran itself, so nobody is left to evict the most senior Workload of the circle.
import { heldSinceMs } from "../../model/api/conditions.ts";
import { OWN_CONDITION } from "../../model/workload/stored-state.ts";
import type { Candidate, Holder } from "../admission/model.ts";
import { bySeniority } from "./order.ts";
import type { Tenant } from "./tenants.ts";

const PREEMPTIONS_OF_A_VETERAN = 3;
const TIMESTAMP_RESOLUTION_MS = 1000;

export function timesPreempted({ workload }: Candidate | Holder): number {
  const evictions = workload.status?.schedulingStats?.evictions;
  return evictions?.reduce((total, { reason, count }) => total + (reason === "Preempted" ? count : 0), 0) ?? 0;
}

export const isVeteran = (contender: Candidate | Holder): boolean =>
  timesPreempted(contender) >= PREEMPTIONS_OF_A_VETERAN;

export function couldCircle(preemptor: Candidate, { contender: victim, reservedAtMs, evicted }: Tenant): boolean {
  if (evicted || !isVeteran(victim)) return false;
  if (isVeteran(preemptor) && bySeniority(victim, preemptor) < 0) return true;
  if (!preemptor.preempting) return false;
  const markedAtMs = heldSinceMs(preemptor.workload, OWN_CONDITION.preempting) ?? 0;
  return reservedAtMs >= markedAtMs + TIMESTAMP_RESOLUTION_MS;
}
