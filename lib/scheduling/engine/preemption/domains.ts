import type { OccupiedDomain } from "../../admission/model.ts";
import { charge, release, usesAny } from "../quota.ts";
import type { Allocation } from "../tree.ts";
import { drawAll, holdersOf, type RoomSearch, smallestPassing } from "./room.ts";
import type { Plan, Search, Target } from "./search.ts";
import { alreadyLeaving, findVictims, hasQuota, type Planner, spareNeedless, whileGone } from "./victims.ts";

type DomainSearch = Pick<RoomSearch, "queue" | "candidate" | "claim" | "leaving">;

/** The first of `targets` that free the domain, less those that it can do without. */
function needed(targets: readonly Target[], { hasRoom }: OccupiedDomain): Target[] {
  const frees = (gone: Iterable<Target>) => hasRoom(holdersOf(gone));
  const taken = targets.slice(
    0,
    smallestPassing(targets.length, (count) => frees(targets.slice(0, count))),
  );
  for (const { allocation } of taken) release(allocation.claim);
  const kept = spareNeedless(taken, frees);
  for (const { allocation } of kept) charge(allocation.claim);
  return kept;
}

/** Adds victims from anywhere for the quota that is still lacking. Undefined if there are none. */
function withQuota(search: Search, plan: Plan, forRoom: readonly Target[], planner: Planner): Target[] | undefined {
  const gone = new Set(forRoom.map(({ allocation }) => allocation));
  const wants = (allocation: Allocation) => !gone.has(allocation) && usesAny(allocation, search.contested);
  const more = whileGone(forRoom, () => (hasQuota(search, plan) ? [] : findVictims({ ...search, wants }, planner)));
  const all = [...forRoom, ...more];
  return whileGone(all, () => hasQuota(search, plan)) ? all : undefined;
}

function* waysToFree(
  domain: OccupiedDomain,
  { leaving, ...head }: DomainSearch,
  planner: Planner,
): Generator<Target[]> {
  const sizeOf = ({ holder }: Allocation) => (holder && domain.sizes.get(holder)) ?? -1;
  const contested = head.claim.map(({ account }) => account);
  const wants = (allocation: Allocation) =>
    sizeOf(allocation) >= 0 &&
    !allocation.evicted &&
    (allocation.queue === head.queue || usesAny(allocation, contested));
  const search = { ...head, contested, wants };
  const certain = leaving.filter((allocation) => sizeOf(allocation) >= 0).map((each) => alreadyLeaving(search, each));
  for (const { plan, targets } of drawAll(search, certain, planner)) {
    if (!domain.hasRoom(holdersOf([...certain, ...targets]))) continue;
    // The queue's own order spares the most important, and the largest first spares the most.
    for (const order of [targets, targets.toSorted((a, b) => sizeOf(b.allocation) - sizeOf(a.allocation))]) {
      const all = withQuota(search, plan, needed([...certain, ...order], domain), planner);
      if (all) yield all;
    }
  }
}

/** Sets of victims that each give quota and a whole domain: the fewest first, then those of the lowest priority. */
export function victimsByDomain(
  search: DomainSearch,
  domains: () => readonly OccupiedDomain[],
  planner: Planner,
): Target[][] {
  const { withinClusterQueue, reclaimWithinCohort } = search.queue.spec.preemption;
  if (withinClusterQueue === "Never" && reclaimWithinCohort === "Never" && !search.leaving.length) return [];
  const ways = domains().flatMap((domain) =>
    Array.from(waysToFree(domain, search, planner), (targets) => {
      const priorities = targets.flatMap(({ allocation }) => (allocation.evicted ? [] : allocation.info.priority));
      return { targets, count: priorities.length, priority: Math.max(Number.MIN_SAFE_INTEGER, ...priorities) };
    }),
  );
  return ways.sort((a, b) => a.count - b.count || a.priority - b.priority).map(({ targets }) => targets);
}
