import type { PodNeed, Pods } from "../plugin.ts";
import { admits, type Bin, withRoom } from "./nodes.ts";
import { type Ask, amountAt, asksOf, spareAt } from "./room.ts";

export function podsPerNode(bin: Bin, need: PodNeed, asks: readonly Ask[] = asksOf(need)): number {
  let most = Number.MAX_SAFE_INTEGER;
  for (const { slot, amount } of asks) {
    const room = amountAt(bin.room, slot);
    if (room < amount) return 0;
    most = Math.min(most, Math.floor(room / amount));
  }
  return admits(bin, need) ? most : 0;
}

/** How many such pods the nodes hold. Counting stops at `enough`. */
export function capacityFor(bins: readonly Bin[], need: PodNeed, enough = Infinity): number {
  const asks = asksOf(need);
  let total = 0;
  for (const bin of bins) {
    total += bin.count * podsPerNode(bin, need, asks);
    if (total >= enough) break;
  }
  return total;
}

function filled(bin: Bin, nodes: number, asks: readonly Ask[], podsEach: number): Bin {
  const room = bin.room.slice();
  for (const { slot, amount } of asks) room[slot] = amountAt(room, slot) - podsEach * amount;
  return withRoom(bin, room, nodes);
}

/** First fit, a whole bin at a time, so the cost does not grow with the number of pods. */
function packAlike(bins: readonly Bin[], { need, count }: Pods): { bins: Bin[]; left: number } {
  const asks = asksOf(need);
  const after: Bin[] = [];
  let left = count;
  for (const bin of bins) {
    const perNode = left > 0 ? podsPerNode(bin, need, asks) : 0;
    if (perNode === 0) {
      after.push(bin);
      continue;
    }
    const taken = Math.min(left, perNode * bin.count);
    const fullNodes = Math.floor(taken / perNode);
    const untouched = bin.count - Math.ceil(taken / perNode);
    if (fullNodes > 0) after.push(filled(bin, fullNodes, asks, perNode));
    if (taken % perNode > 0) after.push(filled(bin, 1, asks, taken % perNode));
    if (untouched > 0) after.push(withRoom(bin, bin.room, untouched));
    left -= taken;
  }
  return { bins: after, left };
}

/** The pods of which the nodes hold the fewest go first. The order of `pods` does not matter. */
function hardestFirst(bins: readonly Bin[], pods: readonly Pods[]): readonly Pods[] {
  if (pods.length < 2) return pods;
  return pods
    .map((each) => ({ each, capacity: capacityFor(bins, each.need) }))
    .sort((a, b) => a.capacity - b.capacity || (a.each.need.key < b.each.need.key ? -1 : 1))
    .map(({ each }) => each);
}

function packsInOrder(bins: readonly Bin[], pods: readonly Pods[]): boolean {
  let rest = bins;
  for (const each of pods) {
    if (capacityFor(rest, each.need, each.count) < each.count) return false;
    if (each !== pods.at(-1)) rest = packAlike(rest, each).bins;
  }
  return true;
}

/** True proves that the pods fit. False proves that they do not only if they are all alike. */
export const canPack = (bins: readonly Bin[], pods: readonly Pods[]): boolean =>
  packsInOrder(bins, pods) || (pods.length > 1 && packsInOrder(bins, hardestFirst(bins, pods)));

/** Reserved pods that fit on no single node here may well fit on the real ones, so their requests still count. */
function drained(bins: readonly Bin[], { need, count }: Pods): Bin[] {
  const debts = asksOf(need).map(({ slot, amount }) => ({ slot, owed: amount * count }));
  return bins.map((bin) => {
    if (!admits(bin, need) || debts.some(({ slot }) => amountAt(bin.traits.allocatable, slot) === 0)) return bin;
    const room = bin.room.slice();
    for (const debt of debts) {
      const takenEach = Math.min(spareAt(room, debt.slot), Math.ceil(debt.owed / bin.count));
      room[debt.slot] = amountAt(room, debt.slot) - takenEach;
      debt.owed = Math.max(0, debt.owed - takenEach * bin.count);
    }
    return withRoom(bin, room);
  });
}

/** The room that is left once these pods have theirs. */
export function withPods(bins: readonly Bin[], pods: readonly Pods[]): readonly Bin[] {
  return hardestFirst(bins, pods).reduce((before, each) => {
    const { bins: after, left } = packAlike(before, each);
    return left > 0 ? drained(after, { need: each.need, count: left }) : after;
  }, bins);
}

/** Gives the pods that find no room, and the room that the others leave. */
export function packWhatFits(start: readonly Bin[], pods: readonly Pods[]): { bins: readonly Bin[]; left: Pods[] } {
  let bins = start;
  const left = hardestFirst(start, pods).flatMap((each) => {
    const after = packAlike(bins, each);
    bins = after.bins;
    return after.left > 0 ? { need: each.need, count: after.left } : [];
  });
  return { bins, left };
}
