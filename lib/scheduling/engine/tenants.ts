import type { Candidate, Holder } from "../admission/model.ts";
import { byUid } from "./order.ts";
import { type Account, accountOf, type Claim, charge, release } from "./quota.ts";
import type { Queue } from "./tree.ts";

/** A Workload that is charged in the tree. */
export interface Tenant {
  readonly queue: Queue;
  readonly contender: Holder | Candidate;
  /** Unset for one that reserved in this pass. */
  readonly holder: Holder | undefined;
  readonly claim: Claim;
  readonly reservedAtMs: number;
  /** Also set once this pass has chosen it. */
  evicted: boolean;
}

export function tenantOf(queue: Queue, holder: Holder): Tenant {
  const claim = holder.usage.map(({ flavor, resource, amount }) => ({
    account: accountOf(queue.node, flavor, resource),
    amount,
  }));
  return { queue, contender: holder, holder, claim, reservedAtMs: holder.reservedAtMs, evicted: holder.evicted };
}

export function newcomer(queue: Queue, contender: Candidate, claim: Claim): Tenant {
  return { queue, contender, holder: undefined, claim, reservedAtMs: Number.MAX_SAFE_INTEGER, evicted: false };
}

export const usesAny = ({ claim }: Tenant, accounts: readonly Account[]): boolean =>
  claim.some(({ account }) => accounts.some(({ key }) => key === account.key));

/** Looks at the tree as it would be if these had left. */
export function without<T>(tenants: readonly Tenant[], look: () => T): T {
  for (const { claim } of tenants) release(claim);
  const seen = look();
  for (const { claim } of tenants) charge(claim);
  return seen;
}

export const evictedFirst = (a: Tenant, b: Tenant): number => Number(b.evicted) - Number(a.evicted);

/** Lower priority first, then the one that has run for the shortest time. */
export const cheapestFirst = (a: Tenant, b: Tenant): number =>
  a.contender.priority - b.contender.priority || b.reservedAtMs - a.reservedAtMs || byUid(a.contender, b.contender);

/** The tenants of one queue, sorted only when somebody looks for victims. */
export class Tenants {
  readonly #all: Tenant[] = [];
  #sorted = true;

  add(tenant: Tenant): void {
    const { tree } = tenant.queue.node;
    tree.lowestPriority = Math.min(tree.lowestPriority, tenant.contender.priority);
    this.#all.push(tenant);
    this.#sorted = false;
  }

  evict(tenant: Tenant): void {
    if (tenant.evicted) return;
    tenant.evicted = true;
    tenant.queue.node.tree.leaving.push(tenant);
    this.#sorted = false;
  }

  inVictimOrder(): readonly Tenant[] {
    if (!this.#sorted) this.#all.sort((a, b) => evictedFirst(a, b) || cheapestFirst(a, b));
    this.#sorted = true;
    return this.#all;
  }
}
