import * as z from "zod";
import { OUTCOMES } from "./choices.ts";
import { type Run, resourceUse } from "./run.ts";
import { addUse, scaledUse } from "./runs-of.ts";

export const DAY_MS = 86_400_000;

/** The UTC date, as `2030-01-31`. */
export const dayOf = (atMs: number): string => new Date(atMs).toISOString().slice(0, 10);

/** The upper bounds of Kueue's histograms of waits, in seconds. */
export const WAIT_BOUNDS = [1, ...Array.from({ length: 13 }, (_, at) => 2.5 * 2 ** at)];

const waits = z.object({
  seconds: z.number(),
  longest: z.number(),
  /** How many fell under each of WAIT_BOUNDS and not under the one before, and then above all. */
  counts: z.array(z.number()),
});
export type Waits = z.infer<typeof waits>;

/** What runs with the same particulars came to on one day. A run and its waits count on the day of its end. */
export const total = z.object({
  day: z.string(),
  namespace: z.string(),
  user: z.string().optional(),
  queue: z.string().optional(),
  clusterQueue: z.string().optional(),
  cluster: z.string().optional(),
  outcome: z.enum(OUTCOMES),
  reason: z.string().optional(),
  runs: z.number(),
  toReserve: waits,
  toStart: waits,
  usage: z.array(resourceUse),
});
export type Total = z.infer<typeof total>;

export const noWaits = (): Waits => ({ seconds: 0, longest: 0, counts: [] });

function waitOf(from: string, until: string | undefined): Waits {
  if (!until) return noWaits();
  const seconds = Math.max(0, Date.parse(until) - Date.parse(from)) / 1000;
  const below = WAIT_BOUNDS.filter((bound) => bound < seconds);
  return { seconds, longest: seconds, counts: [...below.map(() => 0), 1] };
}

export function addWaits(sum: Waits, { seconds, longest, counts }: Waits): Waits {
  sum.seconds += seconds;
  sum.longest = Math.max(sum.longest, longest);
  for (const [at, count] of counts.entries()) sum.counts[at] = (sum.counts[at] ?? 0) + count;
  return sum;
}

export const countOfWaits = ({ counts }: Waits): number => counts.reduce((sum, count) => sum + count, 0);

/** One for each day that the run touches. Its use is shared among them by time. */
export function totalsOf(run: Run, nowMs: number): Total[] {
  const { namespace, user, queue, clusterQueue, cluster, outcome, reason } = run;
  const endMs = run.endedAt ? Date.parse(run.endedAt) : nowMs;
  const startMs = run.startedAt ? Math.min(endMs, Date.parse(run.startedAt)) : endMs;
  const totals: Total[] = [];
  for (let dayMs = startMs - (startMs % DAY_MS); dayMs <= endMs; dayMs += DAY_MS) {
    const isLast = dayMs + DAY_MS > endMs;
    const share = (Math.min(endMs, dayMs + DAY_MS) - Math.max(startMs, dayMs)) / (endMs - startMs);
    totals.push({
      ...{ day: dayOf(dayMs), namespace, user, queue, clusterQueue, cluster, outcome, reason },
      runs: Number(isLast),
      toReserve: waitOf(run.queuedAt, isLast ? run.reservedAt : undefined),
      toStart: waitOf(run.queuedAt, isLast ? run.startedAt : undefined),
      usage: scaledUse(run.usage, Number.isNaN(share) ? 1 : share),
    });
  }
  return totals;
}

/** Adds up those with the same particulars. */
export function mergeTotals(totals: Iterable<Total>): Total[] {
  const merged = new Map<string, Total>();
  for (const each of totals) {
    const { day, namespace, user, queue, clusterQueue, cluster, outcome, reason } = each;
    const key = JSON.stringify([day, namespace, user, queue, clusterQueue, cluster, outcome, reason]);
    const sum = merged.get(key) ?? { ...each, runs: 0, toReserve: noWaits(), toStart: noWaits(), usage: [] };
    merged.set(key, sum);
    sum.runs += each.runs;
    addWaits(sum.toReserve, each.toReserve);
    addWaits(sum.toStart, each.toStart);
    addUse(sum.usage, each.usage);
  }
  return [...merged.values()];
}
