import TinyQueue from "tinyqueue";
import type { Candidate } from "../admission/model.ts";
import type { FlavorChoice } from "./flavors.ts";
import type { Line, Nominated } from "./line.ts";
import { bySeniority } from "./order.ts";
import { isOftenPreempted, timesPreempted } from "./preemption/search.ts";
import { charge, isBorrowing, release, shareOf } from "./quota.ts";
import type { Queue, Tree, TreeNode } from "./tree.ts";

/** A head that contends for quota in a cycle. */
export interface Turn {
  readonly queue: Queue;
  readonly candidate: Candidate;
  readonly choice: FlavorChoice;
  /** Higher goes first, before anything else. */
  readonly precedence: number;
  /** It goes after the others of its precedence. */
  readonly yields: boolean;
}

const byPrecedence = (a: Turn, b: Turn): number => b.precedence - a.precedence || Number(a.yields) - Number(b.yields);

const pastUseOf = ({ queue }: Turn): number => queue.pastUse?.ofClusterQueue(queue.name) ?? 0;

const byPastUse = (a: Turn, b: Turn): number => pastUseOf(a) - pastUseOf(b) || bySeniority(a.candidate, b.candidate);

const classicOrder = (a: Turn, b: Turn): number =>
  byPrecedence(a, b) || a.choice.borrowing - b.choice.borrowing || byPastUse(a, b);

/** The best head under a node, with the node's standing if that head were admitted. */
interface Winner<T> {
  readonly turn: T;
  readonly node: TreeNode;
  readonly borrows: boolean;
  readonly share: number;
}

const fairOrder = (a: Winner<Turn>, b: Winner<Turn>): number =>
  byPrecedence(a.turn, b.turn) ||
  Number(a.borrows) - Number(b.borrows) ||
  a.share - b.share ||
  byPastUse(a.turn, b.turn);

function winnerAt<T extends Turn>(node: TreeNode, turn: T): Winner<T> {
  const { claim } = turn.choice;
  charge(claim);
  const borrows = claim.some(({ account: { key }, amount }) => {
    const account = node.accounts.get(key);
    return amount > 0n && account !== undefined && isBorrowing(account);
  });
  const share = shareOf(node);
  release(claim);
  return { turn, node, borrows, share };
}

/** Siblings compete level by level. A turn changes only the use above its queue, so only that path is played again. */
function* tournament<T extends Turn>(turns: readonly T[]): Generator<T, undefined> {
  const heaps = new Map<TreeNode | undefined, TinyQueue<Winner<T>>>();
  const heapAt = (cohort: TreeNode | undefined) => {
    const heap = heaps.get(cohort) ?? new TinyQueue<Winner<T>>([], fairOrder);
    heaps.set(cohort, heap);
    return heap;
  };
  const promote = (cohort: TreeNode) => {
    const best = heapAt(cohort).pop();
    if (best) heapAt(cohort.parent).push(cohort.parent ? winnerAt(cohort, best.turn) : best);
  };
  const cohorts = new Set<TreeNode>();
  for (const turn of turns) {
    const { node } = turn.queue;
    heapAt(node.parent).push(winnerAt(node, turn));
    for (let above = node.parent; above && !cohorts.has(above); above = above.parent) cohorts.add(above);
  }
  for (const cohort of [...cohorts].sort((a, b) => a.height - b.height)) promote(cohort);
  for (let winner = heapAt(undefined).pop(); winner; winner = heapAt(undefined).pop()) {
    yield winner.turn;
    for (let above = winner.turn.queue.node.parent; above; above = above.parent) promote(above);
  }
}

/** Trees share no quota but do share clusters, so their turns mingle. A fair tree fills its places by tournament. */
export function* inTurn<T extends Turn>(turns: T[]): Generator<T> {
  const fair = turns.filter(({ queue: { node } }) => node.parent && node.tree.strategies);
  const tournaments = new Map<Tree, Generator<T, undefined>>();
  for (const [tree, own] of Map.groupBy(fair, ({ queue }) => queue.node.tree)) tournaments.set(tree, tournament(own));
  for (const turn of turns.sort(classicOrder)) yield tournaments.get(turn.queue.node.tree)?.next().value ?? turn;
}

/** A head that has quota, or could have it by preempting. */
export interface NominatedHead {
  readonly line: Line;
  readonly candidate: Candidate;
  readonly choice: FlavorChoice;
  readonly nominated: Nominated;
}

export type Entry = NominatedHead & Turn;

function offerOfPreemptor({ line, candidate, nominated: { nomination } }: NominatedHead) {
  return nomination.kind === "offer" && (candidate.preempting || line.preemption) ? nomination : undefined;
}

/** In Kueue, only strict heads and requeued victims are there to compete when a preemptor's quota comes free. */
const letsPreemptorsPass = ({ line, candidate }: NominatedHead): boolean =>
  isOftenPreempted(candidate) || (!line.strict && timesPreempted(candidate) === 0);

/** Ranks heads by the priority of their queues, and keeps what was freed for a preemptor from most others. */
export function withPrecedence(heads: readonly NominatedHead[]): Entry[] {
  const highest = heads.reduce((most, { line }) => Math.max(most, line.queue.priority), -Infinity);
  const preemptors = heads.filter(offerOfPreemptor);
  const contested = new Set(preemptors.map(({ line }) => line.queue.node.tree));
  const roomContested = preemptors.some((each) => offerOfPreemptor(each)?.clusters.length);
  return heads.map((head) => {
    const { line, candidate, choice, nominated } = head;
    const { queue } = line;
    const preempts = offerOfPreemptor(head) !== undefined;
    const yields = !preempts && (contested.has(queue.node.tree) ? letsPreemptorsPass(head) : roomContested);
    return { line, queue, candidate, choice, nominated, precedence: preempts ? highest : queue.priority, yields };
  });
}
