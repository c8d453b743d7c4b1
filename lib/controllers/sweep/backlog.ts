import type { Laggard } from "../../clients/manager/out-of-step.ts";

// A throttled event backs off by itself, so Lambda serves a burst in no order and idles while the last events sleep.
// These rules rebuild the line from the jobs themselves.

/** Packed ten to an event, they fill half of a function's default concurrency. */
export const WINDOW = 100;
/** `maximumEventAge` in serverless.yml. */
export const MAX_EVENT_AGE_MS = 300_000;
/** Timestamps have whole seconds, so a job that looks this old has waited at least two. */
const OVERDUE_AFTER_MS = 3000;
/** A job that is still out of step this long after its event waits for something else, and gives up its place. */
const ANSWER_WITHIN_MS = 15_000;
/** How long a job is left to its own event while the line moves by itself. */
const PATIENCE_MS = 30_000;

function waitingSinceMs({ job, workload }: Laggard): number {
  const { creationTimestamp } = (workload ?? job.object).metadata;
  const transitions = workload?.status?.conditions?.map(({ lastTransitionTime }) => lastTransitionTime) ?? [];
  return Math.max(...[creationTimestamp, ...transitions].map((time) => Date.parse(time ?? "") || 0));
}

const mayBeBackingOff = (laggard: Laggard, nowMs: number): boolean =>
  nowMs - waitingSinceMs(laggard) < MAX_EVENT_AGE_MS;

/** What is left for the schedule while a catch-up runs. An event for each job of a long line would only slow it. */
export const withoutBacklog = (laggards: readonly Laggard[], nowMs: number): readonly Laggard[] =>
  laggards.length > WINDOW ? laggards.filter((each) => !mayBeBackingOff(each, nowMs)) : laggards;

/** Hands out the jobs that have waited longest, once for each wait, and only as fast as they are served. */
export class Line {
  readonly #announcedAtMs = new Map<string, number>();
  #before: { readonly keys: ReadonlySet<string>; readonly atMs: number } | undefined;
  #bestPerMs = 0;

  /** The jobs to announce now. Undefined once none is overdue. */
  next(laggards: readonly Laggard[], nowMs: number): Laggard[] | undefined {
    const overdue = laggards
      .filter((laggard) => mayBeBackingOff(laggard, nowMs))
      .map((laggard) => ({ laggard, sinceMs: waitingSinceMs(laggard) }))
      .filter(({ sinceMs }) => nowMs - sinceMs >= OVERDUE_AFTER_MS)
      .map((each) => ({ ...each, key: `${each.laggard.job.object.metadata.uid} ${each.sinceMs}` }));
    const underWay = overdue.filter(({ key }) => nowMs - (this.#announcedAtMs.get(key) ?? 0) < ANSWER_WITHIN_MS);
    const isBusy = this.#movesByItself(new Set(overdue.map(({ key }) => key)), nowMs) && overdue.length > WINDOW;
    const rest = overdue.filter(({ key }) => !this.#announcedAtMs.has(key));
    const due = rest
      .filter(({ sinceMs }) => !isBusy || nowMs - sinceMs >= PATIENCE_MS)
      .sort((a, b) => a.sinceMs - b.sinceMs)
      .slice(0, WINDOW - underWay.length);
    for (const { key } of due) this.#announcedAtMs.set(key, nowMs);
    return rest.length + underWay.length ? due.map(({ laggard }) => laggard) : undefined;
  }

  /**
   * Whether the jobs' own events keep the functions busy, judged by the best pace seen so far. A second event for each
   * would then only double the work. One look shows no pace, so the first assumes that they do.
   */
  #movesByItself(keys: ReadonlySet<string>, nowMs: number): boolean {
    const before = this.#before;
    this.#before = { keys, atMs: nowMs };
    if (!before) return true;
    const served = before.keys.difference(keys);
    const perMs = ({ size }: ReadonlySet<string>) => size / (nowMs - before.atMs);
    this.#bestPerMs = Math.max(this.#bestPerMs, perMs(served));
    return perMs(served.difference(this.#announcedAtMs)) > this.#bestPerMs / 2;
  }
}
