import type { Account, Allocation, Claim, Queue, TreeNode } from "./tree.ts";

export const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
export const atLeastZero = (amount: bigint): bigint => (amount > 0n ? amount : 0n);

export const accountKey = (flavor: string, resource: string): string => `${flavor}/${resource}`;

/** Opens it, and those above it, if need be. */
export function accountOf(node: TreeNode, flavor: string, resource: string): Account {
  const key = accountKey(flavor, resource);
  const known = node.accounts.get(key);
  if (known) return known;
  const parent = node.parent && accountOf(node.parent, flavor, resource);
  const stated = node.stated.quotas.get(key);
  const account: Account = {
    key: parent?.key ?? key,
    flavor,
    resource,
    node,
    parent,
    borrowers: undefined,
    borrowingQueues: undefined,
    // A queue borrows only what it lists, while a cohort passes anything on.
    borrowingLimit: stated || !node.queue ? stated?.borrowingLimit : 0n,
    lendingLimit: node.queue?.halted ? 0n : stated?.lendingLimit,
    quota: 0n,
    kept: 0n,
    used: 0n,
  };
  node.accounts.set(account.key, account);
  return account;
}

/** Only for use before anything is charged. */
export function addQuota(account: Account, amount: bigint): void {
  const lentBefore = account.quota - account.kept;
  account.quota += amount;
  if (account.lendingLimit !== undefined) account.kept = atLeastZero(account.quota - account.lendingLimit);
  if (account.parent) addQuota(account.parent, account.quota - account.kept - lentBefore);
}

export const unusedKept = ({ kept, used }: Account): bigint => (kept > used ? kept - used : 0n);

function addBorrowingQueue(account: Account, queue: Queue): void {
  account.borrowingQueues ??= new Set();
  account.borrowingQueues.add(queue);
  if (account.parent) addBorrowingQueue(account.parent, queue);
}

function addUse(account: Account, amount: bigint): void {
  const { node, quota, kept, used, parent } = account;
  account.used = used + amount;
  if (!parent) return;
  if (account.used > quota) {
    parent.borrowers ??= new Set();
    parent.borrowers.add(node);
    if (node.queue && used <= quota) addBorrowingQueue(parent, node.queue);
    node.share = undefined;
  } else if (used > quota) {
    parent.borrowers?.delete(node);
    node.share = undefined;
  }
  addUse(parent, kept === 0n ? amount : atLeastZero(account.used - kept) - atLeastZero(used - kept));
}

export function charge(claim: Claim): void {
  for (const { account, amount } of claim) addUse(account, amount);
}

export function release(claim: Claim): void {
  for (const { account, amount } of claim) addUse(account, -amount);
}

/** Negative where more is used or promised than there is. */
function balance(account: Account): bigint {
  const { parent, quota, used, borrowingLimit } = account;
  if (!parent) return quota - used;
  const reachable = unusedKept(account) + balance(parent);
  return borrowingLimit === undefined ? reachable : least(reachable, quota + borrowingLimit - used);
}

export const available = (account: Account): bigint => atLeastZero(balance(account));

/** What would be available if nothing ran. */
export function potential({ parent, quota, kept, borrowingLimit }: Account): bigint {
  if (!parent) return quota;
  const reachable = kept + potential(parent);
  return borrowingLimit === undefined ? reachable : least(reachable, quota + borrowingLimit);
}

export const fits = (claim: Claim): boolean => claim.every(({ account, amount }) => amount <= available(account));

export const withinQuota = (claim: Claim): boolean =>
  claim.every(({ account, amount }) => account.used + amount <= account.quota);

export const isBorrowing = ({ used, quota }: Account): boolean => used > quota;

/** Whether `node` is over its quota in any of the flavors and resources of these accounts. */
export function borrowsAny(node: TreeNode, accounts: readonly Account[]): boolean {
  return accounts.some(({ key }) => {
    const account = node.accounts.get(key);
    return account !== undefined && isBorrowing(account);
  });
}

/** The account of the lowest node that has the amount within its own quota, or else the root's. */
export function lowestLender(account: Account, amount: bigint): Account {
  if (!account.parent || account.used + amount <= account.quota) return account;
  return lowestLender(account.parent, amount - unusedKept(account));
}

export const usesAny = ({ claim }: Allocation, accounts: readonly Account[]): boolean =>
  claim.some(({ account }) => accounts.some(({ key }) => key === account.key));

/** Looks at the tree as it would be if these had left. */
export function without<T>(allocations: readonly Allocation[], look: () => T): T {
  for (const { claim } of allocations) release(claim);
  const seen = look();
  for (const { claim } of allocations) charge(claim);
  return seen;
}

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
