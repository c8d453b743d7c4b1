import * as z from "zod";
import { conditionOf, holds } from "../api/conditions.ts";
import { hasEnded, type Pod } from "../api/core.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { MARK } from "../api/names.ts";
import { endedAtMs, type Job } from "../jobs/job.ts";
import { batchJob } from "../jobs/kinds/batch-job.ts";
import { jobStatusOf } from "../jobs/kinds/batch-job-status.ts";
import { actionOnDisruption, DISRUPTION_TARGET } from "./interruptible.ts";

// Which pods a copy has lost. A pod may be gone before Berth looks, so the copy carries a note of where each one was.

/** From the start of a pod's UID to its node, which is empty if it had none yet. */
export type PodNodes = ReadonlyMap<string, string>;

/** An object's annotations may take 256 kB in all. */
const MAX_NOTED = 2000;

export const podKeyOf = (uid: string): string => uid.slice(0, 13);

export function notedPodsOf({ object }: Job): PodNodes {
  try {
    const text = object.metadata.annotations?.[MARK.podNodes] ?? "{}";
    return new Map(Object.entries(z.record(z.string(), z.string()).parse(JSON.parse(text))));
  } catch {
    return new Map();
  }
}

export const encodePodNodes = (pods: PodNodes): string =>
  JSON.stringify(Object.fromEntries([...pods].sort().slice(0, MAX_NOTED)));

/** When it failed, or its Job controller decided that it will. */
export function failedAtMs(copy: Job): number | undefined {
  const verdict = copy.kind === batchJob && conditionOf({ status: jobStatusOf(copy.object) }, "FailureTarget");
  const decidedMs = verdict && verdict.status === "True" && Date.parse(verdict.lastTransitionTime ?? "");
  const hasFailed = copy.kind.outcome(copy.object)?.succeeded === false;
  return decidedMs || (hasFailed ? endedAtMs(copy) || Number.POSITIVE_INFINITY : undefined);
}

/** Whether the loss of a pod would requeue it. A Job keeps its finished pods' work for as long as it can go on. */
export function isRequeuedOnLoss(copy: Job): boolean {
  const action = actionOnDisruption(copy);
  if (action === "FailJob" || copy.kind.outcome(copy.object)?.succeeded) return false;
  const status = copy.kind === batchJob ? jobStatusOf(copy.object) : {};
  const hasFinishedWork = status.succeeded || status.uncountedTerminatedPods?.succeeded?.length;
  return !hasFinishedWork || (action !== "Ignore" && failedAtMs(copy) !== undefined);
}

const nodesOf = (pods: readonly Pod[]) =>
  pods.map(({ metadata, spec }) => [podKeyOf(metadata.uid), spec.nodeName ?? ""] as const);

/** `lost` were taken away, by whatever. A pod that ended by itself is not among them, nor any that has been replaced. */
export function sortPods(copy: Job, pods: readonly Pod[]): { lost: PodNodes; toNote: PodNodes } {
  const isTaken = (pod: Pod) =>
    pod.status?.phase !== "Succeeded" && (holds(pod, DISRUPTION_TARGET) || isBeingDeleted(pod));
  const live = pods.filter((pod) => !hasEnded(pod) && !isTaken(pod));
  const present = new Map(nodesOf(pods));
  const vanished = [...notedPodsOf(copy)].filter(([key]) => !present.has(key));
  const wanted = copy.kind
    .podGroups(copy.object)
    .reduce((sum, { count, reclaimable = 0 }) => sum + count - reclaimable, 0);
  const isWhole = failedAtMs(copy) === undefined && live.filter(({ spec }) => spec.nodeName).length >= wanted;
  const lost = new Map(isWhole ? [] : [...vanished, ...nodesOf(pods.filter(isTaken))]);
  return { lost, toNote: new Map([...lost, ...nodesOf(live)]) };
}
