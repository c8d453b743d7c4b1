import TinyQueue from "tinyqueue";
import type { FairStrategy } from "../../admission/model.ts";
import { borrowsAny, charge, isBorrowing, release, shareOf, without } from "../quota.ts";
import { type Account, type Allocation, cheapestFirst, evictedFirst, type Queue, type TreeNode } from "../tree.ts";
import { PossibleVictims, reachesOutside, type Search, type Target } from "./search.ts";

const NOBODY: ReadonlySet<TreeNode> = new Set();

/** The children of a cohort that are over their quota in a contested flavor and resource. */
function borrowersUnder(cohort: TreeNode, contested: readonly Account[]): ReadonlySet<TreeNode> {
  const sets = contested.map(({ key }) => cohort.accounts.get(key)?.borrowers ?? NOBODY);
  return sets.reduce((all, more) => (all.size ? all.union(more) : more), NOBODY);
}

/** The two children of the lowest cohort above both queues. */
function sidesOf(own: Queue, other: Queue): [ours: TreeNode, theirs: TreeNode] {
  for (let ours = own.node; ours.parent; ours = ours.parent) {
    for (let theirs = other.node; theirs.parent; theirs = theirs.parent) {
      if (ours.parent === theirs.parent) return [ours, theirs];
    }
  }
  return [own.node, other.node];
}

/** A sibling with an equal share is safe too, if all that it borrows is what the victims would give up. */
function isSafe(sibling: TreeNode, floor: number, { contested }: Search): boolean {
  const share = shareOf(sibling);
  if (share !== floor || contested.length > 1) return share < floor;
  for (const account of sibling.accounts.values()) {
    if (isBorrowing(account) && account.key !== contested[0]?.key) return false;
  }
  return true;
}

/** Leaves out the preemptor's siblings that pass no share test against `floor`. */
function possibleVictimsOutside(search: Search, floor: number): PossibleVictims[] {
  const { queue, contested } = search;
  const found: PossibleVictims[] = [];
  let root = queue.node;
  while (root.parent) root = root.parent;
  const cohorts = [root];
  for (const cohort of cohorts) {
    if (cohort.height > 1) cohorts.push(...cohort.children.filter((child) => !child.queue));
    for (const node of borrowersUnder(cohort, contested)) {
      if (!node.queue || node === queue.node || (cohort === queue.node.parent && isSafe(node, floor, search))) continue;
      found.push(new PossibleVictims(search, node.queue));
    }
  }
  return found;
}

/** While this holds, no share test can pass and the preemptor's own queue is the first to give. */
function hasHighestShare({ node }: Queue): boolean {
  for (let side = node; side.parent; side = side.parent) if (shareOf(side) <= side.parent.highestShare) return false;
  return true;
}

/** Expects the preemptor's claim to be charged. */
function* byShare(search: Search, strategies: readonly FairStrategy[]): Generator<Target> {
  const own = search.queue;
  const withinNominal = !borrowsAny(own.node, search.contested);
  const refused = new Map<Queue, { queue: Queue; next: Allocation | undefined }>();
  const inside = new PossibleVictims(search, own);
  while (!withinNominal && hasHighestShare(own)) {
    const allocation = inside.take();
    if (!allocation) return;
    yield { allocation, reason: "InClusterQueue" };
  }
  const lowestOwnShare = () => (withinNominal ? 0 : without(inside.rest(), () => shareOf(own.node)));
  const outside = reachesOutside(search) ? possibleVictimsOutside(search, lowestOwnShare()) : [];
  for (const possible of byHighestShare(own, [inside, ...outside])) {
    const { queue } = possible;
    if (queue === own || withinNominal) {
      const allocation = possible.take();
      if (allocation) yield { allocation, reason: queue === own ? "InClusterQueue" : "InCohortReclamation" };
      continue;
    }
    const [ours, theirs] = sidesOf(own, queue);
    const ourShare = shareOf(ours);
    const theirShare = shareOf(theirs);
    for (let allocation = possible.take(); allocation; allocation = possible.take()) {
      const fair =
        strategies[0] === "LessThanInitialShare"
          ? ourShare < theirShare
          : ourShare <= theirShare && ourShare <= without([allocation], () => shareOf(theirs));
      if (fair) {
        yield { allocation, reason: "InCohortFairSharing" };
        break;
      }
      if (!refused.has(queue)) refused.set(queue, { queue, next: allocation });
      if (ourShare > theirShare) possible.next = undefined;
      if (!possible.next) break;
    }
  }
  if (strategies.length === 1) return;
  for (const source of byHighestShare(own, [...refused.values()])) {
    const allocation = source.next;
    source.next = undefined;
    const [ours, theirs] = sidesOf(own, source.queue);
    if (allocation && shareOf(ours) < shareOf(theirs)) yield { allocation, reason: "InCohortFairSharing" };
  }
}

/** Shares count the preemptor as admitted, but its claim is charged only while the next target is chosen. */
export function* fairTargets(search: Search, strategies: readonly FairStrategy[]): Generator<Target> {
  const targets = byShare(search, strategies);
  for (;;) {
    charge(search.claim);
    const { done, value } = targets.next();
    release(search.claim);
    if (done) return;
    yield value;
  }
}

/** A queue's remaining possible victims. */
export interface VictimSource {
  readonly queue: Queue;
  readonly next: Allocation | undefined;
}

interface Branch<S> {
  readonly node: TreeNode;
  readonly above: Branch<S> | undefined;
  readonly below: TinyQueue<Branch<S>> | undefined;
  readonly source: S | undefined;
  share: number;
}

/**
 * Visits queues from the root down by highest share, and leaves out those that do not borrow, other than `own` and
 * the cohorts above it. Between visits, only the use of the queue last visited may change.
 */
function* byHighestShare<S extends VictimSource>(own: Queue, sources: readonly S[]): Generator<S> {
  const ownPath = new Set<TreeNode>();
  for (let node: TreeNode | undefined = own.node; node; node = node.parent) ownPath.add(node);

  const compare = (a: Branch<S>, b: Branch<S>): number => {
    if (a.share !== b.share) return b.share - a.share;
    const first = a.source?.next;
    const second = b.source?.next;
    if (!first && !second) return a.node.name < b.node.name ? -1 : 1;
    if (!first || !second) return first ? 1 : -1;
    const ownLast = Number(first.queue === own) - Number(second.queue === own);
    return evictedFirst(first, second) || ownLast || cheapestFirst(first, second);
  };
  const top = new TinyQueue([], compare);
  const rank = (branch: Branch<S>) => {
    branch.share = shareOf(branch.node);
    if (branch.share > 0 || ownPath.has(branch.node)) (branch.above?.below ?? top).push(branch);
  };
  const cohorts = new Map<TreeNode, Branch<S>>();
  const branchAt = (node: TreeNode, source?: S): Branch<S> => {
    const above = node.parent && (cohorts.get(node.parent) ?? branchAt(node.parent));
    const branch = { node, above, below: source ? undefined : new TinyQueue([], compare), source, share: 0 };
    if (!source) cohorts.set(node, branch);
    rank(branch);
    return branch;
  };
  for (const source of sources) if (source.next) branchAt(source.queue.node, source);

  for (let branch = top.pop(); branch; branch = top.pop()) {
    for (let child = branch.below?.pop(); child; child = child.below?.pop()) branch = child;
    if (branch.source) yield branch.source;
    if (branch.source?.next) rank(branch);
    for (let above = branch.above; above; above = above.above) rank(above);
  }
}
