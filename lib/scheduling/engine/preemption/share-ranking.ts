import { Heap } from "../heap.ts";
import { shareOf } from "../share.ts";
import { cheapestFirst, evictedFirst, type Tenant } from "../tenants.ts";
import type { Queue, TreeNode } from "../tree.ts";

/** A queue's remaining possible victims. */
export interface Supply {
  readonly queue: Queue;
  readonly next: Tenant | undefined;
}

interface Branch<S> {
  readonly node: TreeNode;
  readonly above: Branch<S> | undefined;
  readonly below: Heap<Branch<S>> | undefined;
  readonly supply: S | undefined;
  share: number;
}

/**
 * Visits queues from the root down by highest share, and leaves out those that do not borrow, other than `own` and
 * the cohorts above it. Between visits, only the use of the queue last visited may change.
 */
export function* byHighestShare<S extends Supply>(own: Queue, supplies: readonly S[]): Generator<S> {
  const ownPath = new Set<TreeNode>();
  for (let node: TreeNode | undefined = own.node; node; node = node.parent) ownPath.add(node);

  const compare = (a: Branch<S>, b: Branch<S>): number => {
    if (a.share !== b.share) return b.share - a.share;
    const first = a.supply?.next;
    const second = b.supply?.next;
    if (!first && !second) return a.node.name < b.node.name ? -1 : 1;
    if (!first || !second) return first ? 1 : -1;
    const ownLast = Number(first.queue === own) - Number(second.queue === own);
    return evictedFirst(first, second) || ownLast || cheapestFirst(first, second);
  };
  const top = new Heap(compare);
  const rank = (branch: Branch<S>) => {
    branch.share = shareOf(branch.node);
    if (branch.share > 0 || ownPath.has(branch.node)) (branch.above?.below ?? top).push(branch);
  };
  const cohorts = new Map<TreeNode, Branch<S>>();
  const branchAt = (node: TreeNode, supply?: S): Branch<S> => {
    const above = node.parent && (cohorts.get(node.parent) ?? branchAt(node.parent));
    const branch = { node, above, below: supply ? undefined : new Heap(compare), supply, share: 0 };
    if (!supply) cohorts.set(node, branch);
    rank(branch);
    return branch;
  };
  for (const supply of supplies) if (supply.next) branchAt(supply.queue.node, supply);

  for (let branch = top.pop(); branch; branch = top.pop()) {
    for (let child = branch.below?.pop(); child; child = child.below?.pop()) branch = child;
    if (branch.supply) yield branch.supply;
    if (branch.supply?.next) rank(branch);
    for (let above = branch.above; above; above = above.above) rank(above);
  }
}
