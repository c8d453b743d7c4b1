import type { Pool, Shortage } from "../../model/api/capacity.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import { covers, type Offering } from "../placement/pools/offerings.ts";
import type { Failure, Launch } from "./launch.ts";
import { type Finding, KARPENTER_AVOIDS_MS } from "./outlook.ts";

// A worker's record of shortages, from one look to the next.

const MINUTE_MS = 60_000;
const MAX_AVOIDED_MS = 15 * MINUTE_MS;
/** After this no job has wanted to try it, and the next ones need not go one at a time. */
const FORGOTTEN_AFTER_MS = 30 * MINUTE_MS;
/** Longer than the time between two looks, each of which renews it. */
const BACKOFF_AVOIDED_MS = 2 * MINUTE_MS;
const MAX_SHORTAGES = 32;
const MAX_MESSAGE = 400;

/** A job that was sent any sooner would be refused from Karpenter's memory, with nothing tried. */
const avoidedMs = (failures: number): number => Math.min(KARPENTER_AVOIDS_MS * 2 ** (failures - 1), MAX_AVOIDED_MS);

const lastFoundMs = ({ lastFound, since }: Shortage): number => Date.parse(lastFound ?? since);

function isOver(shortage: Shortage, launch: Launch): boolean {
  const { pool, capacityType, instanceTypes, cause } = shortage;
  return (
    launch.pool === pool &&
    launch.capacityType === capacityType &&
    launch.sinceMs > lastFoundMs(shortage) &&
    (!instanceTypes?.length || instanceTypes.includes(launch.instanceType ?? "")) &&
    (launch.stage === "Joined" || (launch.stage === "Launched" && cause !== "BrokenPool"))
  );
}

/** Those of pools that still exist, for which no node has come since, and that are not long past. */
export const lasting = (
  shortages: readonly Shortage[],
  pools: readonly Pool[],
  launches: readonly Launch[],
  nowMs: number,
): Shortage[] =>
  shortages.filter(
    (each) =>
      pools.some(({ name }) => name === each.pool) &&
      nowMs < Date.parse(each.until) + FORGOTTEN_AFTER_MS &&
      !launches.some((launch) => isOver(each, launch)),
  );

const wordsOf = ({ cause, message }: Failure) => ({ cause, message: message.slice(0, MAX_MESSAGE) });

/** Cluster Autoscaler keeps a backoff of its own, so such a group is short for as long as it says so. */
export function withBackoffs(
  shortages: readonly Shortage[],
  backoffs: readonly Failure[],
  pools: readonly Pool[],
  nowMs: number,
): Shortage[] {
  const renewed = backoffs.flatMap((failure) =>
    (pools.find(({ name }) => name === failure.pool)?.capacityTypes ?? []).map((capacityType): Shortage => {
      const before = shortages.find((each) => each.pool === failure.pool && each.capacityType === capacityType);
      const isSame = before && Date.parse(before.until) > nowMs;
      return {
        ...{ pool: failure.pool, capacityType, ...wordsOf(failure) },
        since: before?.since ?? toTimestamp(nowMs),
        lastFound: toTimestamp(nowMs),
        until: toTimestamp(nowMs + BACKOFF_AVOIDED_MS),
        failures: (before?.failures ?? 0) + (isSame ? 0 : 1),
      };
    }),
  );
  return [...shortages.filter((each) => !backoffs.some(({ pool }) => pool === each.pool)), ...renewed];
}

function withFinding(shortages: readonly Shortage[], finding: Finding, all: readonly Offering[], nowMs: number) {
  const found = (failures: number) => ({
    ...wordsOf(finding),
    lastFound: toTimestamp(nowMs),
    until: toTimestamp(nowMs + avoidedMs(failures)),
    failures,
  });
  // What was counted once, such as an old Event, does not count again.
  const isRenewed = (each: Shortage) =>
    Date.parse(each.until) <= nowMs &&
    finding.atMs > lastFoundMs(each) &&
    finding.offerings.some((offering) => covers(each, offering));
  const fresh = finding.offerings.filter((offering) => !shortages.some((each) => covers(each, offering)));
  const added = [...Map.groupBy(fresh, ({ capacityType }) => capacityType)].map(([capacityType, some]): Shortage => {
    const whole = all.filter((each) => each.pool.name === finding.pool && each.capacityType === capacityType);
    const names = [...new Set(some.flatMap(({ size }) => size?.name ?? []))];
    const instanceTypes = some.length === whole.length ? undefined : names;
    return { pool: finding.pool, capacityType, instanceTypes, since: toTimestamp(nowMs), ...found(1) };
  });
  return [...shortages.map((each) => (isRenewed(each) ? { ...each, ...found(each.failures + 1) } : each)), ...added];
}

/** `all` are the offerings of the worker's pools. */
export const withFindings = (
  shortages: readonly Shortage[],
  findings: Iterable<Finding>,
  all: readonly Offering[],
  nowMs: number,
): Shortage[] =>
  [...findings].reduce((sum, each) => withFinding(sum, each, all, nowMs), [...shortages]).slice(-MAX_SHORTAGES);
