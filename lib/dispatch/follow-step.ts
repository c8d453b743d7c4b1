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
  /** Whether the copy is known to have been deleted, by Berth or by another, before it had an outcome. */
  readonly wasInterrupted?: boolean;
}

export type FollowStep =
  | { readonly kind: "recordResult"; readonly copy: Job; readonly end: { reason: string; message: string } }
  | { readonly kind: "finish"; readonly end: { reason: string; message: string } }
  | { readonly kind: "evict"; readonly eviction: Eviction }
  | { readonly kind: "remove" | "allowDeletion" | "start" | "show"; readonly copy: Job }
  | { readonly kind: "release" | "recreate" | "wait" };

/** A deletion fails a job by taking its pods. The two times are whole seconds, so they may not tell which came first. */
function firstOf(copy: Job): "failure" | "deletion" | "unknown" {
  if (!isBeingDeleted(copy.object)) return "failure";
  const lateMs = endedAtMs(copy) - Date.parse(copy.object.metadata.deletionTimestamp ?? "");
  if (lateMs > 0 || !hasFinalizer(copy.object)) return "deletion";
  return lateMs < 0 && endedAtMs(copy) ? "failure" : "unknown";
}

export const failedAsItWasDeleted = (copy: Job): boolean =>
  copy.kind.outcome(copy.object)?.succeeded === false && firstOf(copy) === "unknown";

/**
 * The copy's own result. A failure is not its own if its lease has lapsed, or if its deletion came first.
 * Where nothing says which came first the failure counts, so that work which has ended never runs again.
 */
export function resultOf(copy: Job, wasInterrupted = false): Outcome | undefined {
  const outcome = hasLapsed(copy) ? undefined : copy.kind.outcome(copy.object);
  const first = firstOf(copy);
  return outcome?.succeeded || first === "failure" || (first === "unknown" && !wasInterrupted) ? outcome : undefined;
}

const evictFor = (reason: string, message: string): FollowStep => ({ kind: "evict", eviction: { reason, message } });

export function nextFollowStep({ workload, copy, withdrawal, wasInterrupted }: Claim): FollowStep {
  const cluster = workload.status?.clusterName;
  const ended = conditionOf(workload, OWN_CONDITION.ended);
  if (ended) return copy ? { kind: "remove", copy } : { kind: "finish", end: ended };

  // A result counts whatever else is under way, or work that has finished would run again.
  const outcome = copy && resultOf(copy, wasInterrupted);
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
