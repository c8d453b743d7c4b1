import { charge, fits, release, withinQuota, without } from "../quota.ts";
import type { Allocation } from "../tree.ts";
import { classicPlans } from "./classic.ts";
import { fairTargets } from "./fair.ts";
import type { Plan, Search, Target } from "./search.ts";

export type Planner = (search: Search) => Iterable<Plan>;

/** The ways in which the queue's own rules let it make space. */
export const byPolicy: Planner = (search) => {
  const { withinClusterQueue, reclaimWithinCohort } = search.queue.spec.preemption;
  if (withinClusterQueue === "Never" && reclaimWithinCohort === "Never") return [];
  const { strategies } = search.queue.node.tree;
  return strategies ? [{ mayBorrow: true, targets: fairTargets(search, strategies) }] : classicPlans(search);
};

export const alreadyLeaving = ({ queue }: Search, allocation: Allocation): Target => ({
  allocation,
  reason: allocation.queue === queue ? "InClusterQueue" : "InCohortReclamation",
});

/** Evicts nobody: it counts on those that are on their way out. */
export const byWaiting: Planner = (search) => {
  const leaving = search.queue.node.tree.leaving.filter(search.wants);
  return [{ mayBorrow: true, targets: leaving.map((allocation) => alreadyLeaving(search, allocation)) }];
};

export function whileGone<T>(targets: readonly Target[], look: () => T): T {
  const allocations = targets.map(({ allocation }) => allocation);
  return without(allocations, look);
}

export const hasQuota = ({ claim }: Search, { mayBorrow }: Plan): boolean =>
  (mayBorrow || withinQuota(claim)) && fits(claim);

/** Spares, from the last to the first, each target that `suffices` can do without. They come and stay released. */
export function spareNeedless(targets: readonly Target[], suffices: (rest: Set<Target>) => boolean): Target[] {
  const needed = new Set(targets);
  for (const target of targets.toReversed()) {
    charge(target.allocation.claim);
    needed.delete(target);
    if (suffices(needed)) continue;
    release(target.allocation.claim);
    needed.add(target);
  }
  return targets.filter((target) => needed.has(target));
}

/** Victims whose quota lets the claim fit, none of them needless, or none at all. Leaves the tree as it was. */
export function findVictims(search: Search, planner: Planner): Target[] {
  for (const plan of planner(search)) {
    let taken: Target[] = [];
    let enough = false;
    for (const target of plan.targets) {
      release(target.allocation.claim);
      taken.push(target);
      enough = hasQuota(search, plan);
      if (enough) break;
    }
    if (enough) taken = spareNeedless(taken, () => hasQuota(search, plan));
    for (const { allocation } of taken) charge(allocation.claim);
    if (enough) return taken;
  }
  return [];
}
