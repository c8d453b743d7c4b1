import * as z from "zod";
import { stringMap } from "../api/meta.ts";
import { OUTCOMES } from "./choices.ts";

export type RunOutcome = (typeof OUTCOMES)[number];

export const resourceUse = z.object({
  flavor: z.string(),
  resource: z.string(),
  /** Core-seconds, GiB-seconds or piece-seconds. */
  seconds: z.number(),
  /** Absent where the resource has no price. */
  cost: z.number().optional(),
});
export type ResourceUse = z.infer<typeof resourceUse>;

/** What differs between the runs of one Workload. */
export const attempt = z.object({
  id: z.string(),
  clusterQueue: z.string().optional(),
  /** Absent for the manager, and for a run that did not start. */
  cluster: z.string().optional(),
  /** Its submission, or the end of the run before it. */
  queuedAt: z.string(),
  reservedAt: z.string().optional(),
  startedAt: z.string().optional(),
  endedAt: z.string().optional(),
  outcome: z.enum(OUTCOMES),
  reason: z.string().optional(),
  message: z.string().optional(),
  /** The Workload that preempted it, or the user who cancelled it. */
  by: z.string().optional(),
  /** What it was granted last, as quantities. */
  resources: stringMap,
  /** These two are absent from what an earlier release recorded. */
  pods: z.int().optional(),
  timeLimitSeconds: z.int().optional(),
  /** From its start to its end. */
  usage: z.array(resourceUse),
});
export type Attempt = z.infer<typeof attempt>;

/** One reservation of one Workload, or the last wait of a job that ended without one. */
export const run = attempt.extend({
  format: z.literal(1),
  namespace: z.string(),
  job: z.string(),
  kind: z.string(),
  workload: z.string(),
  workloadUid: z.string(),
  user: z.string().optional(),
  /** Its LocalQueue. */
  queue: z.string().optional(),
  priority: z.int(),
  submittedAt: z.string(),
});
export type Run = z.infer<typeof run>;

/** Undefined if it cannot be read. A later release may have written it. */
export function readRuns(json: string): Run[] | undefined {
  try {
    return z.array(run).parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}

/** Sorts by the end, with those that still run last. */
export const positionOf = ({ endedAt = "9999", id }: Run): string => `${endedAt}#${id}`;

export const newestFirst = (a: Run, b: Run): number => (positionOf(a) < positionOf(b) ? 1 : -1);

/** Keeps the last of those with the same id. */
export const distinctRuns = (runs: readonly Run[]): Run[] => [...new Map(runs.map((each) => [each.id, each])).values()];
