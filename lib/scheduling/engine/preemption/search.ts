import type { Candidate, PreemptionReason } from "../../admission/model.ts";
import type { Account, Claim } from "../quota.ts";
import { couldCircle } from "../settling.ts";
import type { Tenant } from "../tenants.ts";
import type { Queue } from "../tree.ts";

/** A candidate's search for victims. */
export interface Search {
  readonly queue: Queue;
  readonly candidate: Candidate;
  readonly claim: Claim;
  /** The accounts of its queue for which it competes. */
  readonly contested: readonly Account[];
  /** Whether a tenant has anything that it needs. */
  readonly wants: (tenant: Tenant) => boolean;
}

export interface Target {
  readonly tenant: Tenant;
  readonly reason: PreemptionReason;
}

/** One way to make space. Whoever draws a target releases its claim before drawing the next. */
export interface Plan {
  readonly mayBorrow: boolean;
  readonly targets: Iterable<Target>;
}

/** The tenants of one queue that a search may take, in victim order. */
export class Prospects {
  readonly queue: Queue;
  readonly #search: Search;
  readonly #tenants: readonly Tenant[];
  readonly #highestPriority: number;
  readonly #newerEquals: boolean;
  #at = -1;
  next: Tenant | undefined;

  constructor(search: Search, queue: Queue, highestPriority = Number.POSITIVE_INFINITY) {
    const { withinClusterQueue, reclaimWithinCohort } = search.queue.spec.preemption;
    const own = queue === search.queue;
    const policy = own ? withinClusterQueue : reclaimWithinCohort;
    const outOfReach = policy === "Never" || (!own && (queue.node.shielded || queue.halted !== undefined));
    const lead = policy === "Any" ? Number.POSITIVE_INFINITY : policy === "LowerPriority" ? -1 : 0;
    this.queue = queue;
    this.#search = search;
    this.#tenants = outOfReach ? [] : queue.tenants.inVictimOrder();
    this.#highestPriority = Math.min(highestPriority, search.candidate.priority + lead);
    this.#newerEquals = policy === "LowerOrNewerEqualPriority";
    this.take();
  }

  take(): Tenant | undefined {
    const taken = this.next;
    this.next = undefined;
    while (!this.next) {
      const tenant = this.#tenants[++this.#at];
      if (!tenant) break;
      if (tenant.contender.priority <= this.#highestPriority) this.next = this.#allows(tenant) ? tenant : undefined;
      else if (!tenant.evicted) break;
    }
    return taken;
  }

  /** All that `take` would still give. */
  rest(): Tenant[] {
    const [at, next] = [this.#at, this.next];
    const rest: Tenant[] = [];
    for (let tenant = this.take(); tenant; tenant = this.take()) rest.push(tenant);
    [this.#at, this.next] = [at, next];
    return rest;
  }

  #allows(tenant: Tenant): boolean {
    const { candidate, wants } = this.#search;
    const { priority, queuedAtMs } = tenant.contender;
    if (this.#newerEquals && priority === candidate.priority && queuedAtMs <= candidate.queuedAtMs) return false;
    return wants(tenant) && !couldCircle(candidate, tenant);
  }
}

/** False where no tenant of another queue can be a victim. */
export function reachesOutside({ queue, candidate }: Search): boolean {
  const policy = queue.spec.preemption.reclaimWithinCohort;
  return policy === "Any" || (policy === "LowerPriority" && candidate.priority > queue.node.tree.lowestPriority);
}
