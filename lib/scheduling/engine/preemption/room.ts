import { clusterOf, type Holder } from "../../admission/model.ts";
import { charge, release, usesAny } from "../quota.ts";
import type { Allocation } from "../tree.ts";
import type { Search, Target } from "./search.ts";
import { alreadyLeaving, hasQuota, type Planner, spareNeedless, whileGone } from "./victims.ts";

export interface RoomSearch extends Pick<Search, "queue" | "candidate" | "claim"> {
  /** Those that must go for quota. */
  readonly quotaTargets: readonly Target[];
  /** The allocations of all trees that are on their way out. */
  readonly leaving: readonly Allocation[];
  readonly hasRoom: (freed: readonly Holder[]) => boolean;
}

export function holdersOf(targets: Iterable<Target>): Holder[] {
  const holders: Holder[] = [];
  for (const { allocation } of targets) if (allocation.holder) holders.push(allocation.holder);
  return holders;
}

/** The smallest number from 0 to `most` that passes, given that `most` does and that larger ones pass too. */
export function smallestPassing(most: number, passes: (count: number) => boolean): number {
  let [low, high] = [0, most];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return high;
}

/** Each plan with all the victims that it allows once the `certain` have left. */
export const drawAll = (search: Search, certain: readonly Target[], planner: Planner) =>
  whileGone(certain, () =>
    Array.from(planner(search), (plan) => {
      const targets: Target[] = [];
      for (const target of plan.targets) {
        release(target.allocation.claim);
        targets.push(target);
      }
      for (const { allocation } of targets) charge(allocation.claim);
      return { plan, targets };
    }),
  );

/** Victims whose leaving gives both quota and room on `cluster`, none of them needless, or none at all. */
export function findRoom(room: RoomSearch, cluster: string, planner: Planner): Target[] {
  const { queue, candidate, claim, quotaTargets, hasRoom } = room;
  const contested = claim.map(({ account }) => account);
  const chosen = new Set(quotaTargets.map(({ allocation }) => allocation));
  const isThere = (allocation: Allocation) =>
    allocation.holder !== undefined && clusterOf(allocation.holder) === cluster && !chosen.has(allocation);
  const wants = (allocation: Allocation) =>
    isThere(allocation) && !allocation.evicted && (allocation.queue === queue || usesAny(allocation, contested));
  const search = { queue, candidate, claim, contested, wants };
  const certain = [
    ...quotaTargets,
    ...room.leaving.filter(isThere).map((allocation) => alreadyLeaving(search, allocation)),
  ];

  for (const { plan, targets: drawn } of drawAll(search, certain, planner)) {
    const targets = [...certain, ...drawn];
    const works = (gone: Iterable<Target>) => hasQuota(search, plan) && hasRoom(holdersOf(gone));
    const suffices = (count: number) => whileGone(targets.slice(0, count), () => works(targets.slice(0, count)));
    if (targets.length === quotaTargets.length || !suffices(targets.length)) continue;
    const taken = targets.slice(0, smallestPassing(targets.length, suffices));
    for (const { allocation } of taken) release(allocation.claim);
    const needed = spareNeedless(taken, works);
    for (const { allocation } of needed) charge(allocation.claim);
    return needed;
  }
  return [];
}
