import { potential } from "./quota.ts";
import type { TreeNode } from "./tree.ts";

/** Stands in for a weight of zero: such a borrower ranks above all others, and still compares with its like. */
const VANISHING_WEIGHT = 1e-100;

/** For each resource, the most that a cohort could hand to its children, over all flavors. */
function lendableAt(cohort: TreeNode): ReadonlyMap<string, number> {
  const totals = new Map<string, number>();
  const seen = new Set<string>();
  for (let node: TreeNode | undefined = cohort; node; node = node.parent) {
    for (const account of node.accounts.values()) {
      if (seen.has(account.key)) continue;
      seen.add(account.key);
      totals.set(account.resource, (totals.get(account.resource) ?? 0) + Number(potential(account)));
    }
  }
  return totals;
}

/** Thousandths of its parent's lendable quota that a node borrows, in the resource where that is most, by weight. */
export function shareOf(node: TreeNode): number {
  node.share ??= computeShare(node);
  return node.share;
}

/** To be called when the use of `node` has grown for good. */
export function recordShares(node: TreeNode): void {
  if (!node.tree.strategies) return;
  for (let at = node; at.parent; at = at.parent) at.parent.highestShare = Math.max(at.parent.highestShare, shareOf(at));
}

function computeShare({ parent, accounts, stated }: TreeNode): number {
  if (!parent) return 0;
  let highest = 0;
  let borrowed: Map<string, number> | undefined;
  for (const { resource, used, quota } of accounts.values()) {
    if (used <= quota) continue;
    parent.lendable ??= lendableAt(parent);
    borrowed ??= new Map();
    const total = (borrowed.get(resource) ?? 0) + Number(used - quota);
    borrowed.set(resource, total);
    const lendable = parent.lendable.get(resource);
    if (lendable) highest = Math.max(highest, (total * 1000) / lendable);
  }
  return highest / (stated.weight || VANISHING_WEIGHT);
}
