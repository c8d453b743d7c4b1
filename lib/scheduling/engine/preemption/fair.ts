import type { FairStrategy } from "../../admission/model.ts";
import { type Account, borrowsAny, charge, isBorrowing, release } from "../quota.ts";
import { shareOf } from "../share.ts";
import { type Tenant, without } from "../tenants.ts";
import type { Queue, TreeNode } from "../tree.ts";
import { Prospects, reachesOutside, type Search, type Target } from "./search.ts";
import { byHighestShare } from "./share-ranking.ts";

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
function outsideProspects(search: Search, floor: number): Prospects[] {
  const { queue, contested } = search;
  const found: Prospects[] = [];
  let root = queue.node;
  while (root.parent) root = root.parent;
  const cohorts = [root];
  for (const cohort of cohorts) {
    if (cohort.height > 1) cohorts.push(...cohort.children.filter((child) => !child.queue));
    for (const node of borrowersUnder(cohort, contested)) {
      if (!node.queue || node === queue.node || (cohort === queue.node.parent && isSafe(node, floor, search))) continue;
      found.push(new Prospects(search, node.queue));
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
  const refused = new Map<Queue, { queue: Queue; next: Tenant | undefined }>();
  const inside = new Prospects(search, own);
  while (!withinNominal && hasHighestShare(own)) {
    const tenant = inside.take();
    if (!tenant) return;
    yield { tenant, reason: "InClusterQueue" };
  }
  const lowestOwnShare = () => (withinNominal ? 0 : without(inside.rest(), () => shareOf(own.node)));
  const outside = reachesOutside(search) ? outsideProspects(search, lowestOwnShare()) : [];
  for (const prospects of byHighestShare(own, [inside, ...outside])) {
    const { queue } = prospects;
    if (queue === own || withinNominal) {
      const tenant = prospects.take();
      if (tenant) yield { tenant, reason: queue === own ? "InClusterQueue" : "InCohortReclamation" };
      continue;
    }
    const [ours, theirs] = sidesOf(own, queue);
    const ourShare = shareOf(ours);
    const theirShare = shareOf(theirs);
    for (let tenant = prospects.take(); tenant; tenant = prospects.take()) {
      const fair =
        strategies[0] === "LessThanInitialShare"
          ? ourShare < theirShare
          : ourShare <= theirShare && ourShare <= without([tenant], () => shareOf(theirs));
      if (fair) {
        yield { tenant, reason: "InCohortFairSharing" };
        break;
      }
      if (!refused.has(queue)) refused.set(queue, { queue, next: tenant });
      if (ourShare > theirShare) prospects.next = undefined;
      if (!prospects.next) break;
    }
  }
  if (strategies.length === 1) return;
  for (const supply of byHighestShare(own, [...refused.values()])) {
    const tenant = supply.next;
    supply.next = undefined;
    const [ours, theirs] = sidesOf(own, supply.queue);
    if (tenant && shareOf(ours) < shareOf(theirs)) yield { tenant, reason: "InCohortFairSharing" };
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
