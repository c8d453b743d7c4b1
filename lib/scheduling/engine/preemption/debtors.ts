import type { Account } from "../quota.ts";
import { cheapestFirst, evictedFirst } from "../tenants.ts";
import type { Queue } from "../tree.ts";

const orderings = new WeakMap<Account, { readonly version: number; readonly queues: readonly Queue[] }>();

function byFirstVictim(a: Queue, b: Queue): number {
  const [first] = a.tenants.inVictimOrder();
  const [second] = b.tenants.inVictimOrder();
  if (!first || !second) return Number(!first) - Number(!second);
  return evictedFirst(first, second) || cheapestFirst(first, second);
}

/** All preemptors share one ordering until the tree's tenants change, so each need look only at its first few. */
export function debtorsInVictimOrder(account: Account): readonly Queue[] {
  const { debtors, node } = account;
  if (!debtors) return [];
  const { version } = node.tree;
  const known = orderings.get(account);
  if (known?.version === version && known.queues.length === debtors.size) return known.queues;
  const queues = [...debtors].sort(byFirstVictim);
  orderings.set(account, { version, queues });
  return queues;
}
