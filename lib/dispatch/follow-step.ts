import { conditionOf } from "../api/conditions.ts";
import type { Workload } from "../api/kueue/workload.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { isLeaving, OWN_CONDITION } from "../api/workload-state.ts";
import type { Job } from "../jobs/job.ts";
import type { Outcome } from "../jobs/job-kind.ts";
import { endedAtMs } from "../jobs/live-pods.ts";
import { type Eviction, endOf } from "../workloads/transitions.ts";
import { isHeld } from "./copy.ts";
import { hasFinalizer } from "./finalizer.ts";
import { hasLapsed } from "./run-lease.ts";

/** What is known of a claimed Workload. */
export interface Claim {
  /** Read after `copy`. */
  readonly workload: Workload;
  /** Only one with the current stamp. */
  readonly copy: Job | undefined;
  /** Set if the worker's own Kueue has withdrawn its admission. */
  readonly withdrawal: string | undefined;
}

export type FollowStep =
  | { readonly kind: "recordResult"; readonly copy: Job; readonly end: { reason: string; message: string } }
  | { readonly kind: "finish"; readonly end: { reason: string; message: string } }
  | { readonly kind: "evict"; readonly eviction: Eviction }
  | { readonly kind: "remove" | "allowDeletion" | "start" | "show"; readonly copy: Job }
  | { readonly kind: "release" | "recreate" | "wait" };

/**
 * Whether a copy failed because its pods were deleted with it. Both times are whole seconds. A tie goes to the failure,
 * since a clean-up policy acts at once, unless the deletion may be Berth's: Berth deletes no copy that shows a result.
 */
function failedByDeletion(copy: Job, mayBeBerths: boolean): boolean {
  if (!isBeingDeleted(copy.object)) return false;
  const lateMs = endedAtMs(copy) - Date.parse(copy.object.metadata.deletionTimestamp ?? "");
  return lateMs > 0 || !hasFinalizer(copy.object) || (mayBeBerths && (lateMs === 0 || !endedAtMs(copy)));
}

/** The copy's own result. A failure is not its own if its lease has lapsed, or if its deletion caused it. */
export function resultOf(copy: Job, mayBeDeletedByBerth: boolean): Outcome | undefined {
  const outcome = hasLapsed(copy) ? undefined : copy.kind.outcome(copy.object);
  return outcome?.succeeded || !failedByDeletion(copy, mayBeDeletedByBerth) ? outcome : undefined;
}

const evictFor = (reason: string, message: string): FollowStep => ({ kind: "evict", eviction: { reason, message } });

export function nextFollowStep({ workload, copy, withdrawal }: Claim): FollowStep {
  const cluster = workload.status?.clusterName;
  const ended = conditionOf(workload, OWN_CONDITION.ended);
  if (ended) return copy ? { kind: "remove", copy } : { kind: "finish", end: ended };

  // A result counts whatever else is under way, or work that has finished would run again.
  const outcome = copy && resultOf(copy, isLeaving(workload));
  if (copy && outcome) return { kind: "recordResult", copy, end: endOf(outcome) };
  if (isLeaving(workload)) return copy ? { kind: "remove", copy } : { kind: "release" };

  if (copy && hasLapsed(copy))
    return evictFor("LeaseLapsed", `${cluster} stopped it, because its run lease was not renewed in time.`);
  if (withdrawal) return evictFor("EvictedByWorker", `It had to leave ${cluster}: ${withdrawal}`);
  // A new copy starts from zero, and so needs the quota that the last one's finished pods gave back.
  if (!copy && workload.status?.reclaimablePods?.some(({ count }) => count > 0))
    return evictFor("EvictedByWorker", `It had to leave ${cluster}: its copy there was deleted`);
  if (!copy) return { kind: "recreate" };
  if (isBeingDeleted(copy.object))
    return hasFinalizer(copy.object) ? { kind: "allowDeletion", copy } : { kind: "wait" };
  return { kind: isHeld(copy) ? "start" : "show", copy };
}
