import { conditionOf, holds } from "../api/conditions.ts";
import { hasEnded, type Pod } from "../api/core.ts";
import { mergePatch } from "../api/merge-patch.ts";
import { isBeingDeleted } from "../api/meta.ts";
import type { Workload } from "../api/workload.ts";
import { jobNameOf, POD_GROUP } from "../jobs/job.ts";
import { ranEarlier } from "../jobs/next-job-step.ts";
import { hasOutdatedPriority } from "../jobs/workload-for.ts";
import { holdsQuota, type Phase, phaseOf } from "../workload/phase.ts";
import { type Ending, stored, withStatus } from "../workload/stored-state.ts";
import { endingOf, isClosed, statusDiffers, withReadiness } from "../workload/transitions.ts";
import { podsAsJob } from "./as-job.ts";
import {
  groupNameOf,
  groupSizeOf,
  hasPodFinalizer,
  inUngatingOrder,
  isMember,
  isOver,
  isRetriable,
  isServing,
  isWaiting,
  roleOf,
} from "./member.ts";
import { hasSucceeded, inStepWithPods, paysFor, runnable, succeededBy } from "./workload-for-pods.ts";

export type PodsStep =
  /** `letGo` takes the finalizer off. */
  | { readonly kind: "ungate" | "letGo"; readonly pods: readonly Pod[] }
  | { readonly kind: "delete"; readonly pods: readonly Pod[]; readonly reason: string; readonly message: string }
  | { readonly kind: "create" | "update"; readonly first: Pod | undefined; readonly members: readonly Pod[] }
  | { readonly kind: "commit"; readonly next: Workload }
  | { readonly kind: "finish"; readonly ending: Ending }
  /** `retire` deletes the Workload, and `release` gives its quota back. */
  | { readonly kind: "none" | "provision" | "release" | "retire" | "close" };

const NONE = { kind: "none" } as const;
/** An evicted group keeps its place this long without a pod, for its controller to make new ones. */
const KEEP_PLACE_MS = 5 * 60_000;

const isRunning = (pod: Pod) => !isWaiting(pod) && !isOver(pod);

const letGo = (pods: readonly Pod[]): PodsStep | undefined =>
  pods.some(hasPodFinalizer) ? { kind: "letGo", pods: pods.filter(hasPodFinalizer) } : undefined;

function deleting(all: readonly Pod[], reason: string, message: string): PodsStep | undefined {
  const pods = all.filter((pod) => !isBeingDeleted(pod));
  return pods.length ? { kind: "delete", pods, reason, message } : undefined;
}

const stopWithoutQuota = (members: readonly Pod[]) =>
  deleting(members.filter(isRunning), "NotAdmitted", "It has no Workload that holds quota.");

function exitOf({ status }: Pod): string {
  const said = typeof status?.message === "string" ? ` ${status.message}` : "";
  return `Its pod ${status?.phase === "Succeeded" ? "succeeded" : "failed"}.${said}`;
}

function endingAmong(workload: Workload, members: readonly Pod[]): Ending | undefined {
  const [first] = members;
  if (!first || members.some(isRunning) || isServing(first)) return undefined;
  if (!groupNameOf(first))
    return hasEnded(first) ? endingOf({ succeeded: hasSucceeded(first), message: exitOf(first) }) : undefined;
  const [done, size] = [Object.values(succeededBy(workload, members)).flat().length, groupSizeOf(first)];
  const isGivenUp = !runnable(members).length && members.some((pod) => hasEnded(pod) && !isRetriable(pod));
  // Kueue counts both as a success.
  return done >= size || isGivenUp
    ? endingOf({ succeeded: true, message: `${done} of its ${size} pods succeeded.` })
    : undefined;
}

/** A deleted pod is let go at once. If it has succeeded, that is noted first. */
function forDeleted(workload: Workload, members: readonly Pod[]): PodsStep | undefined {
  const going = members.filter(isBeingDeleted);
  const next = stored.succeededPods.write(workload, succeededBy(workload, going));
  return mergePatch(workload.metadata, next.metadata) ? { kind: "commit", next } : letGo(going);
}

function withSucceeded(workload: Workload, members: readonly Pod[]): Workload {
  const succeeded = succeededBy(workload, members);
  const reclaimablePods = workload.spec.podSets.flatMap(({ name, count }) => {
    const given = holdsQuota(workload) && workload.status?.reclaimablePods?.find((each) => each.name === name)?.count;
    const done = Math.min(count, Math.max(given || 0, succeeded[name]?.length ?? 0));
    return done ? [{ name, count: done }] : [];
  });
  return withStatus(workload, { reclaimablePods });
}

const committing = (workload: Workload, next: Workload): PodsStep | undefined =>
  statusDiffers(workload, next) ? { kind: "commit", next } : undefined;

/** A controller that keeps a service whole would make a deleted pod again, so its surplus stays gated. */
const deletingSurplus = (surplus: readonly Pod[]) =>
  deleting(
    surplus.filter((pod) => isWaiting(pod) && !isServing(pod)),
    "Surplus",
    "Its group has all the pods that it has quota for.",
  );

function whileWaiting(workload: Workload, members: readonly Pod[], nowMs: number): PodsStep {
  const [first] = runnable(members);
  if (!members.length) {
    const leftAtMs = Date.parse(conditionOf(workload, "Requeued")?.lastTransitionTime ?? "");
    const isAwaited = jobNameOf(workload)?.kind === POD_GROUP && nowMs < leftAtMs + KEEP_PLACE_MS;
    if (!isAwaited) return { kind: "retire" };
  }
  const isOutdated =
    mergePatch(workload, inStepWithPods(workload, members)) ||
    (first && hasOutdatedPriority(podsAsJob(first), workload));
  const counted = withSucceeded(workload, members);
  const done = counted.status?.reclaimablePods?.reduce((sum, { count }) => sum + count, 0) ?? 0;
  const isWhole = !stored.incomplete.read(workload).problem;
  return (
    stopWithoutQuota(members) ??
    (isOutdated ? { kind: "update", first, members } : undefined) ??
    committing(workload, counted) ??
    (first && isWhole ? deletingSurplus(runnable(members).slice(groupSizeOf(first) - done)) : undefined) ??
    NONE
  );
}

function whileAdmitted(workload: Workload, members: readonly Pod[], nowMs: number): PodsStep {
  const counted = withSucceeded(workload, members);
  const [due, surplus]: [Pod[], Set<Pod>] = [[], new Set(runnable(members).filter(isWaiting))];
  let isReady = true;
  for (const podSet of workload.spec.podSets) {
    const granted = workload.status?.admission?.podSetAssignments.find(({ name }) => name === podSet.name)?.count;
    const done = counted.status?.reclaimablePods?.find(({ name }) => name === podSet.name)?.count ?? 0;
    const places = Math.min(granted ?? podSet.count, podSet.count - done);
    const running = members.filter((pod) => roleOf(pod) === podSet.name && isRunning(pod));
    const staying = running.filter((pod) => !isBeingDeleted(pod));
    const waiting = inUngatingOrder([...surplus].filter((pod) => paysFor(podSet, pod)));
    due.push(...waiting.slice(0, Math.max(0, places - running.length)));
    for (const pod of waiting.slice(0, Math.max(0, places - staying.length))) surplus.delete(pod);
    isReady &&= staying.filter((pod) => holds(pod, "Ready")).length >= places;
  }
  const earlier = members.filter((pod) => isRunning(pod) && ranEarlier({ object: pod }, workload));
  return (
    deleting(earlier, "NotAdmitted", "It ran on quota that was given back when its cluster was declared lost.") ??
    (due.length ? { kind: "ungate", pods: due } : undefined) ??
    deletingSurplus([...surplus]) ??
    committing(workload, withReadiness(counted, isReady, nowMs)) ??
    NONE
  );
}

function whileStopping(members: readonly Pod[], { cause }: Extract<Phase, { name: "Stopping" }>): PodsStep {
  const running = members.filter(isRunning);
  if (!running.length) return { kind: "release" };
  const { reason, message } =
    cause.code === "Evicted" ? cause : { reason: "Deleted", message: "Its Workload was deleted." };
  return deleting(running, reason, message) ?? NONE;
}

/** What to do next about a pod or a pod group. Its pods were read first, and the Workload of its name second. */
export function nextPodsStep(pods: readonly Pod[], workload: Workload | undefined, nowMs: number): PodsStep {
  const members = pods.filter(isMember);
  if (!workload) {
    const [first] = runnable(members);
    const spent = members.filter((pod) => isBeingDeleted(pod) || (!first && isOver(pod)));
    return letGo(spent) ?? stopWithoutQuota(members) ?? (first ? { kind: "create", first, members } : NONE);
  }
  const phase = phaseOf(workload);
  if (phase.name === "Finished") {
    // Its name is free for the next group once no pod of this one is left, or as soon as such a pod comes.
    const isSpent = !pods.length || runnable(members).length > 0;
    const closing = isClosed(workload) ? undefined : ({ kind: "close" } as const);
    return (
      letGo(members.filter(isOver)) ?? closing ?? (isSpent && !isBeingDeleted(workload) ? { kind: "retire" } : NONE)
    );
  }
  // Berth's own deletion is what fails the pods of an evicted Workload.
  const isResult = (pod: Pod) => phase.name !== "Stopping" || !isBeingDeleted(pod) || hasSucceeded(pod) || !isOver(pod);
  const ending = endingAmong(workload, members.filter(isResult));
  if (ending) return { kind: "finish", ending };
  const deleted = forDeleted(workload, members);
  if (deleted) return deleted;
  if (phase.name === "Stopping") return whileStopping(members, phase);
  if (!phase.reservation && isBeingDeleted(workload)) return isClosed(workload) ? NONE : { kind: "close" };
  if (!phase.reservation) return whileWaiting(workload, members, nowMs);
  if (!members.length) return { kind: "retire" };
  const [first] = runnable(members);
  if (first && hasOutdatedPriority(podsAsJob(first), workload)) return { kind: "update", first, members };
  return phase.name === "Reserved" ? { kind: "provision" } : whileAdmitted(workload, members, nowMs);
}
