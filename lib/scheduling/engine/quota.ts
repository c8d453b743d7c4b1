import type { Quota } from "./stated-quota.ts";
import type { Queue, TreeNode } from "./tree.ts";

/** One flavor of one resource at one queue or cohort. */
export interface Account {
  readonly key: string;
  readonly flavor: string;
  readonly resource: string;
  readonly node: TreeNode;
  readonly parent: Account | undefined;
  /** The children that are over their quota. */
  borrowers: Set<TreeNode> | undefined;
  /** The queues under it, however deep, that have been over their quota in this pass. */
  debtors: Set<Queue> | undefined;
  readonly borrowingLimit: bigint | undefined;
  readonly lendingLimit: bigint | undefined;
  /** Its nominal quota and what its children lend. */
  quota: bigint;
  /** The part of `quota` that it does not lend. */
  kept: bigint;
  /** For a cohort, what its children use beyond what they keep. */
  used: bigint;
}

/** Amounts at the accounts of one queue. */
export type Claim = readonly { readonly account: Account; readonly amount: bigint }[];

export const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
export const atLeastZero = (amount: bigint): bigint => (amount > 0n ? amount : 0n);

export const accountKey = (flavor: string, resource: string): string => `${flavor}/${resource}`;

/** Opens it, and those above it, if need be. */
export function accountOf(node: TreeNode, flavor: string, resource: string): Account {
  const key = accountKey(flavor, resource);
  const known = node.accounts.get(key);
  if (known) return known;
  const parent = node.parent && accountOf(node.parent, flavor, resource);
  const stated: Quota | undefined = node.stated.quotas.get(key);
  const account: Account = {
    key: parent?.key ?? key,
    flavor,
    resource,
    node,
    parent,
    borrowers: undefined,
    debtors: undefined,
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

function addDebtor(account: Account, queue: Queue): void {
  account.debtors ??= new Set();
  account.debtors.add(queue);
  if (account.parent) addDebtor(account.parent, queue);
}

function addUse(account: Account, amount: bigint): void {
  const { node, quota, kept, used, parent } = account;
  account.used = used + amount;
  if (!parent) return;
  if (account.used > quota) {
    parent.borrowers ??= new Set();
    parent.borrowers.add(node);
    if (node.queue && used <= quota) addDebtor(parent, node.queue);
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
