import type { Pool, Shortage } from "../../../model/api/capacity.ts";
import { nanosToAmount, type Quantity, toNanos } from "../../../model/api/quantity.ts";
import { perObject, remembered } from "../../../model/memo.ts";
import type { PodNeed, Pods } from "../plugin.ts";
import { covers, type Offering, offeringsOf, podsOnNode, type Sizes, serves } from "./offerings.ts";

// Counts the nodes that Berth's jobs will make an autoscaler launch, so that headroom is given out only once.

type Amounts = Readonly<Record<string, number>>;

/** A node that is on its way, or will be, and has room left. */
interface ComingNode {
  readonly offering: Offering;
  readonly free: Amounts;
}

/** What a cluster's pools have left to give. Taking from it gives another. */
export interface Growth {
  readonly offerings: readonly Offering[];
  readonly shortages: readonly Shortage[];
  readonly nowMs: number;
  /** A resource that is not named has no limit. */
  readonly headroom: ReadonlyMap<Pool, Amounts>;
  readonly coming: readonly ComingNode[];
  /** Those that have been taken from `headroom`, in their order. */
  readonly launches: readonly { readonly offering: Offering; readonly nodes: number }[];
  /** The shortages that some job is trying out. */
  readonly probed: ReadonlySet<Shortage>;
}

const toNumbers = (list: Readonly<Record<string, Quantity>> = {}): Amounts =>
  Object.fromEntries(
    Object.entries(list).map(([name, value]) => [name, Number(nanosToAmount(name, toNanos(value) ?? 0n))]),
  );

const knownOfferings = perObject((pools: readonly Pool[]) => perObject((sizes: Sizes) => offeringsOf(pools, sizes)));

export function growthOf(pools: readonly Pool[], sizes: Sizes, shortages: readonly Shortage[], nowMs: number): Growth {
  const offerings = knownOfferings(pools)(sizes);
  const coming = pools.flatMap((pool) =>
    (pool.launching ?? []).flatMap(({ instanceType, capacityType, count }) => {
      const isIt = (each: Offering) =>
        each.pool === pool && each.capacityType === capacityType && each.size?.name === instanceType;
      const offering = offerings.find(isIt);
      const free = offering?.size?.allocatable;
      return offering && free ? Array.from({ length: count }, () => ({ offering, free })) : [];
    }),
  );
  const headroom = new Map(pools.map((pool) => [pool, toNumbers(pool.headroom)]));
  return { offerings, shortages, nowMs, headroom, coming, launches: [], probed: new Set() };
}

/** As it would be if the pools had no nodes. */
export const fromScratch = (growth: Growth): Growth => ({
  ...growth,
  headroom: new Map(growth.headroom.keys().map((pool) => [pool, toNumbers(pool.limits)])),
  coming: [],
});

const servingByNeed = perObject((_offerings: readonly Offering[]) => new WeakMap<PodNeed, Offering[]>());

export const offeringsFor = ({ offerings }: Growth, need: PodNeed): Offering[] =>
  remembered(servingByNeed(offerings), need, () => offerings.filter((offering) => serves(offering, need)));

/** The shortage that keeps new jobs from it: one that has not lapsed, or that another job is trying out. */
export const shortageOf = ({ shortages, probed, nowMs }: Growth, offering: Offering): Shortage | undefined =>
  shortages.find((each) => covers(each, offering) && (Date.parse(each.until) > nowMs || probed.has(each)));

export const isToBeHad = (growth: Growth, offering: Offering): boolean =>
  offering.pool.state !== "NotReady" && !shortageOf(growth, offering);

const fitsIn = (free: Amounts, { requests }: PodNeed): number =>
  Math.floor(Math.min(...[...requests].map(([name, each]) => (free[name] ?? (name === "pods" ? Infinity : 0)) / each)));

const less = (amounts: Amounts, taken: Amounts, times: number): Amounts =>
  Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, amount - times * (taken[name] ?? 0)]));

/** The launch on one offering that serves the most of these pods. A node counts against limits with its whole size. */
function launchOn(offering: Offering, headroom: Amounts, { need, count }: Pods) {
  const cost: Amounts = { ...(offering.size?.capacity ?? Object.fromEntries(need.requests)), nodes: 1 };
  const allowed = Object.entries(headroom).map(([name, left]) =>
    cost[name] ? Math.floor(left / cost[name]) : Infinity,
  );
  const perNode = podsOnNode(offering, need);
  const nodes = Math.max(0, Math.min(Math.ceil(count / perNode), ...allowed));
  return { offering, cost, nodes, perNode, pods: Math.min(count, nodes * perNode) };
}

type Launch = ReturnType<typeof launchOn>;

/** The first pool and capacity type that can serve any, with the size that serves the most and then wastes the least. */
function bestLaunch(usable: readonly Offering[], headroom: Growth["headroom"], pods: Pods): Launch | undefined {
  const waste = ({ nodes, perNode, cost }: Launch) => [nodes * perNode, nodes * (cost.cpu ?? 0)] as const;
  let best: Launch | undefined;
  for (const offering of usable) {
    if (best && (best.offering.pool !== offering.pool || best.offering.capacityType !== offering.capacityType)) break;
    const launch = launchOn(offering, headroom.get(offering.pool) ?? {}, pods);
    if (!launch.pods) continue;
    // A size that is known is believed before one that is not.
    if (best && !offering.size) continue;
    const [own, other] = [waste(launch), waste(best ?? launch)];
    if (!best || (best.pods - launch.pods || own[0] - other[0] || own[1] - other[1]) < 0) best = launch;
  }
  return best;
}

function growFor(
  growth: Growth,
  { need, count }: Pods,
  isUsable: (offering: Offering) => boolean,
): [Growth, left: number] {
  const usable = offeringsFor(growth, need).filter(isUsable);
  const asked = Object.fromEntries(need.requests);
  const used = new Set<Offering>();
  let left = count;
  const coming = growth.coming.map((node) => {
    const taken = left > 0 && usable.includes(node.offering) ? Math.min(left, fitsIn(node.free, need)) : 0;
    if (taken <= 0) return node;
    left -= taken;
    used.add(node.offering);
    return { ...node, free: less(node.free, asked, taken) };
  });
  const headroom = new Map(growth.headroom);
  let { launches } = growth;
  for (let launch: Launch | undefined; left > 0; left -= launch.pods) {
    launch = bestLaunch(usable, headroom, { need, count: left });
    if (!launch) break;
    const { offering, cost, nodes, perNode, pods } = launch;
    headroom.set(offering.pool, less(headroom.get(offering.pool) ?? {}, cost, nodes));
    used.add(offering);
    launches = [...launches, { offering, nodes }];
    if (offering.size)
      coming.push({ offering, free: less(offering.size.allocatable, asked, pods - (nodes - 1) * perNode) });
  }
  const tried = growth.shortages.filter((each) => used.values().some((offering) => covers(each, offering)));
  return [{ ...growth, headroom, coming, launches, probed: growth.probed.union(new Set(tried)) }, left];
}

/** Finds nodes for the pods, and gives those that get none. By default only nodes that are to be had are tried. */
export function grow(
  start: Growth,
  pods: readonly Pods[],
  isUsable = (offering: Offering) => isToBeHad(start, offering),
): { readonly growth: Growth; readonly left: readonly Pods[] } {
  let growth = start;
  const left = pods.flatMap((each) => {
    const [after, count] = growFor(growth, each, isUsable);
    growth = after;
    return count > 0 ? { need: each.need, count } : [];
  });
  return { growth, left };
}

export const anyOffering = (): boolean => true;
