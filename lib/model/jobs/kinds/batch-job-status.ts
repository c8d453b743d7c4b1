import * as z from "zod";
import { toTimestamp } from "../../api/meta.ts";
import type { JobObject, Outcome } from "../job-kind.ts";
import { endCondition } from "./fields.ts";

const count = z.int().optional();

const jobStatus = z.looseObject({
  active: count,
  ready: count,
  terminating: count,
  succeeded: count,
  failed: count,
  failedIndexes: z.string().optional(),
  startTime: z.string().optional(),
  completionTime: z.string().optional(),
  uncountedTerminatedPods: z.looseObject({ succeeded: z.array(z.string()).optional() }).optional(),
  conditions: z
    .array(
      z.looseObject({
        type: z.string(),
        status: z.string(),
        reason: z.string().optional(),
        message: z.string().optional(),
        lastTransitionTime: z.string().nullish(),
      }),
    )
    .optional(),
});
type JobStatus = z.infer<typeof jobStatus>;
type Condition = NonNullable<JobStatus["conditions"]>[number];

export const jobStatusOf = (job: JobObject): JobStatus => jobStatus.parse(job.status ?? {});

/** How many indexes a list such as "1,3-5" names. */
export function countIndexes(list = ""): number {
  const ranges = list.split(",").filter(Boolean);
  return ranges.reduce((sum, range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return sum + last - first + 1;
  }, 0);
}

/** Each final condition, with the one that announces it. Kubernetes 1.30 mostly leaves that out, and 1.32 insists on it. */
const VERDICT_BEFORE = { Complete: "SuccessCriteriaMet", Failed: "FailureTarget" } as const;
const ENDING: readonly string[] = Object.entries(VERDICT_BEFORE).flat();

const holding = ({ conditions }: JobStatus, ...types: string[]) =>
  conditions?.find(({ type, status }) => status === "True" && types.includes(type));

function withoutPods({ ready, terminating, ...rest }: JobStatus): JobStatus {
  return { ...rest, active: undefined, ready: ready && 0, terminating: terminating && 0 };
}

export function jobOutcome(job: JobObject): Outcome | undefined {
  const end = holding(jobStatusOf(job), "Complete", "Failed");
  return end && { succeeded: end.type === "Complete", message: end.message ?? "" };
}

/**
 * Before Kubernetes 1.31, a Job ends while its pods still terminate. Only a success can show which sort of controller
 * wrote it: an old one announces some failures too, and a success only under a success policy.
 */
export const showsEndOfPods = (copy: JobObject): boolean =>
  !copy.spec.successPolicy && holding(jobStatusOf(copy), VERDICT_BEFORE.Complete) !== undefined;

/** The API server takes a final status only with its verdict, its times, and no pod that is active or terminating. */
function asFinal(status: JobStatus, end: Condition, others: readonly Condition[]): JobStatus {
  const isComplete = end.type === "Complete";
  const type = VERDICT_BEFORE[isComplete ? "Complete" : "Failed"];
  const endTime = status.completionTime ?? end.lastTransitionTime ?? status.startTime ?? toTimestamp(0);
  // A Job that ends while it is suspended has no start time, and two workers' clocks may differ.
  const startTime = status.startTime ?? endTime;
  return {
    ...withoutPods(status),
    startTime,
    completionTime: isComplete ? [startTime, endTime].sort().at(-1) : undefined,
    conditions: [...others, holding(status, type) ?? { ...end, type }, end],
  };
}

/**
 * The status of a copy on any supported worker, as any supported manager accepts it.
 * A copy on a second worker starts from zero, but the API server refuses a falling count and a moved start time.
 * It also never lets a verdict be taken back, so one is shown only once it is final: until then the copy may be evicted.
 */
export function mergeJobStatus(job: JobObject, copy: JobObject): JobStatus {
  const [shown, remote] = [jobStatusOf(job), jobStatusOf(copy)];
  const highest = (field: "succeeded" | "failed") => Math.max(shown[field] ?? 0, remote[field] ?? 0) || undefined;
  const merged = {
    ...remote,
    startTime: shown.startTime ?? remote.startTime,
    succeeded: highest("succeeded"),
    failed: highest("failed"),
    uncountedTerminatedPods: undefined,
  };
  // A copy is suspended only for the moment before its start, which says nothing about the job.
  const conditions = remote.conditions?.filter(({ type }) => type !== "Suspended" && !ENDING.includes(type));
  const end = holding(remote, "Complete", "Failed");
  if (end) return asFinal(merged, end, conditions ?? []);
  // An old controller still counts a pod as ready in the pass that deletes it.
  const ready = remote.ready && Math.min(remote.ready, remote.active ?? 0);
  return { ...merged, ready, completionTime: undefined, conditions };
}

export function endedJobStatus(job: JobObject, outcome: Outcome, now: string): JobStatus {
  const shown = { ...jobStatusOf(job), uncountedTerminatedPods: undefined };
  return asFinal(shown, endCondition(outcome, "Complete", now), []);
}

/** A Job's template can be changed only while it has no start time. */
export const stoppedJobStatus = (job: JobObject): JobStatus => ({
  ...withoutPods(jobStatusOf(job)),
  startTime: undefined,
});
