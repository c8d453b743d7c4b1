import type { Holder } from "../../admission/model.ts";
import { charge, release } from "../quota.ts";
import { type Tenant, usesAny } from "../tenants.ts";
import type { Search, Target } from "./search.ts";
import { alreadyLeaving, hasQuota, type Planner, spareNeedless, whileGone } from "./victims.ts";

export interface RoomSearch extends Pick<Search, "queue" | "candidate" | "claim"> {
  /** Those that must go for quota. */
  readonly quotaTargets: readonly Target[];
  /** The tenants of all trees that are on their way out. */
  readonly leaving: readonly Tenant[];
  readonly hasRoom: (freed: readonly Holder[]) => boolean;
}

export function holdersOf(targets: Iterable<Target>): Holder[] {
  const holders: Holder[] = [];
  for (const { tenant } of targets) if (tenant.holder) holders.push(tenant.holder);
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

/** Victims whose leaving gives both quota and room on `cluster`, none of them needless, or none at all. */
export function findRoom(room: RoomSearch, cluster: string, planner: Planner): Target[] {
  const { queue, candidate, claim, quotaTargets, hasRoom } = room;
  const contested = claim.map(({ account }) => account);
  const chosen = new Set(quotaTargets.map(({ tenant }) => tenant));
  const isThere = (tenant: Tenant) => tenant.holder?.cluster === cluster && !chosen.has(tenant);
  const wants = (tenant: Tenant) =>
    isThere(tenant) && !tenant.evicted && (tenant.queue === queue || usesAny(tenant, contested));
  const search = { queue, candidate, claim, contested, wants };
  const certain = [...quotaTargets, ...room.leaving.filter(isThere).map((tenant) => alreadyLeaving(search, tenant))];

  const offers = whileGone(certain, () =>
    Array.from(planner(search), (plan) => {
      const targets: Target[] = [];
      for (const target of plan.targets) {
        release(target.tenant.claim);
        targets.push(target);
      }
      for (const { tenant } of targets) charge(tenant.claim);
      return { plan, targets: [...certain, ...targets] };
    }),
  );
  for (const { plan, targets } of offers) {
    const works = (gone: Iterable<Target>) => hasQuota(search, plan) && hasRoom(holdersOf(gone));
    const suffices = (count: number) => whileGone(targets.slice(0, count), () => works(targets.slice(0, count)));
    if (targets.length === quotaTargets.length || !suffices(targets.length)) continue;
    const taken = targets.slice(0, smallestPassing(targets.length, suffices));
    for (const { tenant } of taken) release(tenant.claim);
    const needed = spareNeedless(taken, works);
    for (const { tenant } of needed) charge(tenant.claim);
    return needed;
  }
  return [];
}
