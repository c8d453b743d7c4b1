import TinyQueue from "tinyqueue";
import { atLeastZero, borrowsAny, unusedKept, withinQuota, without } from "../quota.ts";
import {
  type Account,
  type Allocation,
  type Claim,
  cheapestFirst,
  evictedFirst,
  type Queue,
  type TreeNode,
} from "../tree.ts";
import { type Plan, PossibleVictims, reachesOutside, type Search, type Target } from "./search.ts";

/** Lower goes first. An entitled preemptor's side of the tree stays within its quota. */
const TIER = { entitled: 0, notEntitled: 1, ownQueue: 2 } as const;

/** The queues that borrow in one contested account of a cohort, other than those on the preemptor's side of it. */
interface Source {
  readonly account: Account;
  readonly side: TreeNode;
  readonly tier: number;
}

const oneLevelUp = (claim: Claim): Claim =>
  claim.map(({ account, amount }) => ({
    account: account.parent ?? account,
    amount: atLeastZero(amount - unusedKept(account)),
  }));

/** Whether the queue borrows, as does each cohort between it and the source's. */
function borrowsFrom({ account, side }: Source, queue: Queue, { contested }: Search): boolean {
  for (let node: TreeNode | undefined = queue.node; node && node !== account.node; node = node.parent) {
    if (node === side || !borrowsAny(node, contested)) return false;
  }
  return true;
}

function* queuesOf(source: Source, search: Search): Generator<Queue, undefined> {
  for (const queue of borrowersInVictimOrder(source.account)) {
    if (borrowsFrom(source, queue, search) && new PossibleVictims(search, queue).next) yield queue;
  }
}

/** Only those that have a possible victim. */
function outsideSources(search: Search, onlyEntitled: boolean): Source[] {
  const sources: Source[] = [];
  if (!reachesOutside(search)) return sources;
  let { claim } = search;
  let entitled = false;
  for (let side = search.queue.node; side.parent; side = side.parent) {
    entitled ||= withinQuota(claim);
    claim = oneLevelUp(claim);
    if (onlyEntitled && !entitled) continue;
    for (const { key } of search.contested) {
      const account = side.parent.accounts.get(key);
      const source = account && { account, side, tier: entitled ? TIER.entitled : TIER.notEntitled };
      if (source && queuesOf(source, search).next().value) sources.push(source);
    }
  }
  return sources;
}

/** The highest priority that a preemptor may evict from another queue in order to borrow. */
function borrowingCeiling({ queue, candidate }: Search): number {
  const { policy, maxPriorityThreshold } = queue.spec.preemption.borrowWithinCohort;
  if (policy === "Never") return Number.NEGATIVE_INFINITY;
  return Math.min(candidate.priority - 1, maxPriorityThreshold ?? Number.POSITIVE_INFINITY);
}

interface Victim {
  readonly allocation: Allocation;
  /** Unset for the preemptor's own queue. */
  readonly source: Source | undefined;
  readonly possible: PossibleVictims;
}

/** A source's next queue, by its first allocation. No victim from it or from the `later` ones can come before that. */
interface Unopened {
  readonly allocation: Allocation;
  readonly source: Source;
  readonly later: Iterator<Queue, undefined>;
}

const tierOf = ({ source }: Victim | Unopened): number => source?.tier ?? TIER.ownQueue;

const inVictimOrder = (a: Victim | Unopened, b: Victim | Unopened): number =>
  evictedFirst(a.allocation, b.allocation) || tierOf(a) - tierOf(b) || cheapestFirst(a.allocation, b.allocation);

/** Merges the queues' possible victims, and opens a queue only when its turn may have come. */
function* victimsFrom(sources: readonly Source[], search: Search, ceiling: number | undefined): Generator<Victim> {
  const heap = new TinyQueue([], inVictimOrder);
  const opened = new Set<Queue>();
  const addVictim = (source: Source | undefined, possible: PossibleVictims) => {
    const allocation = possible.take();
    if (allocation) heap.push({ allocation, source, possible });
  };
  const addQueue = (source: Source, later: Unopened["later"]) => {
    const allocation = later.next().value?.allocations.inVictimOrder()[0];
    if (allocation) heap.push({ allocation, source, later });
  };
  addVictim(undefined, new PossibleVictims(search, search.queue));
  for (const source of sources) addQueue(source, queuesOf(source, search));
  for (let next = heap.pop(); next; next = heap.pop()) {
    const { queue } = next.allocation;
    if ("later" in next) {
      const highestPriority = next.source.tier === TIER.notEntitled ? ceiling : undefined;
      if (!opened.has(queue)) addVictim(next.source, new PossibleVictims(search, queue, highestPriority));
      opened.add(queue);
      addQueue(next.source, next.later);
    } else if (!next.source || borrowsFrom(next.source, queue, search)) {
      yield next;
      addVictim(next.source, next.possible);
    }
  }
}

function* targetsFrom(sources: readonly Source[], search: Search, mayBorrow: boolean): Generator<Target> {
  const ceiling = borrowingCeiling(search);
  for (const { allocation, source } of victimsFrom(sources, search, mayBorrow ? ceiling : undefined)) {
    if (!source) yield { allocation, reason: "InClusterQueue" };
    else if (source.tier === TIER.entitled || allocation.info.priority > ceiling) {
      yield { allocation, reason: "InCohortReclamation" };
    } else yield { allocation, reason: "InCohortReclaimWhileBorrowing" };
  }
}

/** Only its own queue's victims can bring a preemptor within nominal quota. */
function canAvoidBorrowing(search: Search): boolean {
  return (
    withinQuota(search.claim) ||
    without(new PossibleVictims(search, search.queue).rest(), () => withinQuota(search.claim))
  );
}

export function* classicPlans(search: Search): Generator<Plan> {
  const { queue, contested } = search;
  const mustNotBorrow = queue.spec.preemption.borrowWithinCohort.policy === "Never";
  const onlyEntitled = mustNotBorrow && contested.some(({ used, quota }) => used >= quota);
  const outside = outsideSources(search, onlyEntitled);
  const nominalFirst = mustNotBorrow && !outside.some(({ tier }) => tier === TIER.entitled);
  const attempts = !outside.length || onlyEntitled ? [true] : [!nominalFirst, nominalFirst];
  for (const mayBorrow of attempts) {
    if (mayBorrow || canAvoidBorrowing(search)) yield { mayBorrow, targets: targetsFrom(outside, search, mayBorrow) };
  }
}

const orderings = new WeakMap<Account, { readonly version: number; readonly queues: readonly Queue[] }>();

function byFirstVictim(a: Queue, b: Queue): number {
  const [first] = a.allocations.inVictimOrder();
  const [second] = b.allocations.inVictimOrder();
  if (!first || !second) return Number(!first) - Number(!second);
  return evictedFirst(first, second) || cheapestFirst(first, second);
}

/** All preemptors share one ordering until the tree's allocations change, so each need look only at its first few. */
function borrowersInVictimOrder(account: Account): readonly Queue[] {
  const { borrowingQueues, node } = account;
  if (!borrowingQueues) return [];
  const { version } = node.tree;
  const known = orderings.get(account);
  if (known?.version === version && known.queues.length === borrowingQueues.size) return known.queues;
  const queues = [...borrowingQueues].sort(byFirstVictim);
  orderings.set(account, { version, queues });
  return queues;
}
