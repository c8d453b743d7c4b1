import type { Candidate } from "../admission/model.ts";

type Ranked = Pick<Candidate, "priority" | "queuedAtMs" | "uid">;

export const byUid = (a: Ranked, b: Ranked): number => (a.uid < b.uid ? -1 : a.uid > b.uid ? 1 : 0);

/** Higher priority first, then the older one. No two Workloads tie. */
export const bySeniority = (a: Ranked, b: Ranked): number =>
  b.priority - a.priority || a.queuedAtMs - b.queuedAtMs || byUid(a, b);

/** The order of the candidates of one queue. */
export function inQueueOrder(a: Candidate, b: Candidate): number {
  if (a.preempting !== b.preempting) return a.preempting ? -1 : 1;
  return bySeniority(a, b);
}
