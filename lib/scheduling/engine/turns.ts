import type { Candidate } from "../admission/model.ts";
import type { FlavorChoice } from "./flavors.ts";
import { Heap } from "./heap.ts";
import { bySeniority } from "./order.ts";
import { charge, isBorrowing, release } from "./quota.ts";
import { shareOf } from "./share.ts";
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

const classicOrder = (a: Turn, b: Turn): number =>
  byPrecedence(a, b) || a.choice.borrowing - b.choice.borrowing || bySeniority(a.candidate, b.candidate);

/** The best head under a node, with the node's standing if that head were admitted. */
interface Champion<T> {
  readonly turn: T;
  readonly node: TreeNode;
  readonly borrows: boolean;
  readonly share: number;
}

const fairOrder = (a: Champion<Turn>, b: Champion<Turn>): number =>
  byPrecedence(a.turn, b.turn) ||
  Number(a.borrows) - Number(b.borrows) ||
  a.share - b.share ||
  bySeniority(a.turn.candidate, b.turn.candidate);

function championOf<T extends Turn>(node: TreeNode, turn: T): Champion<T> {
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
function* contest<T extends Turn>(turns: readonly T[]): Generator<T, undefined> {
  const rivals = new Map<TreeNode | undefined, Heap<Champion<T>>>();
  const rivalsAt = (cohort: TreeNode | undefined) => {
    const heap = rivals.get(cohort) ?? new Heap<Champion<T>>(fairOrder);
    rivals.set(cohort, heap);
    return heap;
  };
  const promote = (cohort: TreeNode) => {
    const best = rivalsAt(cohort).pop();
    if (best) rivalsAt(cohort.parent).push(cohort.parent ? championOf(cohort, best.turn) : best);
  };
  const cohorts = new Set<TreeNode>();
  for (const turn of turns) {
    const { node } = turn.queue;
    rivalsAt(node.parent).push(championOf(node, turn));
    for (let above = node.parent; above && !cohorts.has(above); above = above.parent) cohorts.add(above);
  }
  for (const cohort of [...cohorts].sort((a, b) => a.height - b.height)) promote(cohort);
  for (let winner = rivalsAt(undefined).pop(); winner; winner = rivalsAt(undefined).pop()) {
    yield winner.turn;
    for (let above = winner.turn.queue.node.parent; above; above = above.parent) promote(above);
  }
}

/** Trees share no quota but do share clusters, so their turns mingle. A fair tree fills its places by contest. */
export function* inTurn<T extends Turn>(turns: T[]): Generator<T> {
  const fair = turns.filter(({ queue: { node } }) => node.parent && node.tree.strategies);
  const contests = new Map<Tree, Generator<T, undefined>>();
  for (const [tree, own] of Map.groupBy(fair, ({ queue }) => queue.node.tree)) contests.set(tree, contest(own));
  for (const turn of turns.sort(classicOrder)) yield contests.get(turn.queue.node.tree)?.next().value ?? turn;
}
