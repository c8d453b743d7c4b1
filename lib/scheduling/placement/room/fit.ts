import { type Taint, untoleratedTaint } from "../../../model/api/pod.ts";
import { formatAmount } from "../../../model/api/quantity.ts";
import type { Requirement } from "../../../model/api/selector.ts";
import { perObject, remembered } from "../../../model/memo.ts";
import type { Fit, PodNeed, Pods } from "../plugin.ts";
import { admits, type Bin, hasWantedLabels, untainted } from "./nodes.ts";
import { canPack, capacityFor } from "./packing.ts";
import { type Ask, amountAt, asksOf, spareAt } from "./room.ts";

const NOW: Fit = { kind: "now" };
const LATER: Fit = { kind: "later" };
export const UNKNOWN: Fit = { kind: "unknown" };

export const showAmount = (resource: string, amount: number): string => formatAmount(resource, BigInt(amount));

export const showTaint = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ""}:${effect}`;

const showRequirement = ({ key, operator, values = [] }: Requirement): string =>
  operator === "In" && values.length === 1 ? `${key}=${values[0]}` : `${key} ${operator} ${values.join("|")}`.trim();

const showTooLarge = ({ resource, amount }: Ask, largest: number): string =>
  `a pod asks for ${showAmount(resource, amount)} ${resource}, but the largest node that it may use has ${showAmount(resource, largest)}`;

/** A fleet has few sizes of node, so the words are put together once for each. */
const tooLarge = perObject((_ask: Ask) => new Map<number, string>());

const noSuchNode = perObject(({ nodeLabels, nodeTerms }: PodNeed): string => {
  const terms = nodeTerms.map((term) => term.map(showRequirement).join(" and ")).join(" or ");
  return `no node matches ${[...new Set(nodeLabels.map(showRequirement)), terms].filter(Boolean).join(" and ")}`;
});

export function whyNoNode(bins: readonly Bin[], need: PodNeed): string {
  const labelled = bins.filter((bin) => hasWantedLabels(bin, need));
  if (labelled.length === 0) return noSuchNode(need);
  const onlyTainted = labelled.find((bin) => bin.traits.isTainted && capacityFor([untainted(bin)], need) > 0);
  const taint = onlyTainted && untoleratedTaint(onlyTainted.traits.taints, need.tolerations);
  if (taint) return `its pods do not tolerate the node taint ${showTaint(taint)}`;
  for (const ask of asksOf(need)) {
    const largest = labelled.reduce((most, { room }) => Math.max(most, amountAt(room, ask.slot)), 0);
    if (largest < ask.amount) return remembered(tooLarge(ask), largest, () => showTooLarge(ask, largest));
  }
  return "no single node has all that a pod asks for";
}

const isAtLeast = (need: PodNeed, other: PodNeed): boolean =>
  need === other || [...other.requests].every(([resource, amount]) => (need.requests.get(resource) ?? 0) >= amount);

const anywhere = perObject(
  (need: PodNeed): PodNeed => ({ ...need, nodeLabels: [], nodeTerms: [], tolerations: [{ operator: "Exists" }] }),
);

const usableBy = (bins: readonly Bin[], pods: readonly Pods[]): Bin[] =>
  bins.filter((bin) => pods.some(({ need }) => admits(bin, need)));

function sharedShortfall(bins: readonly Bin[], pods: readonly Pods[]): string | undefined {
  for (const { resource, slot } of pods.flatMap(({ need }) => asksOf(need))) {
    const askers = pods.filter(({ need }) => need.requests.has(resource));
    const asked = askers.reduce((sum, { need, count }) => sum + count * (need.requests.get(resource) ?? 0), 0);
    const offered = usableBy(bins, askers).reduce((sum, { count, room }) => sum + count * spareAt(room, slot), 0);
    if (asked > offered) {
      return `its pods ask for ${showAmount(resource, asked)} ${resource} in all, but the nodes that they may use have ${showAmount(resource, offered)}`;
    }
  }
  for (const { need } of pods) {
    const larger = pods.filter((other) => isAtLeast(other.need, need));
    const count = larger.reduce((sum, each) => sum + each.count, 0);
    const most = capacityFor(usableBy(bins, larger), anywhere(need));
    if (most < count) return `its nodes hold at most ${most} of the job's ${count} largest pods`;
  }
  return undefined;
}

/** A proof, in words, that the pods cannot fit. For pods that are all alike there is one whenever they cannot. */
export function shortfall(bins: readonly Bin[], pods: readonly Pods[]): string | undefined {
  for (const { need, count } of pods) {
    const most = capacityFor(bins, need, count);
    if (most === 0) return whyNoNode(bins, need);
    if (most < count) return `its nodes hold at most ${most} of the job's ${count} pods`;
  }
  return pods.length > 1 ? sharedShortfall(bins, pods) : undefined;
}

export function lackOfRoom(pods: readonly Pods[]): string {
  const groups = pods.map(({ need, count }) => {
    const asked = [...need.requests].filter(([resource]) => resource !== "pods");
    const each = asked.map(([resource, amount]) => `${showAmount(resource, amount)} ${resource}`).join(", ");
    return `${count} ${count === 1 ? "pod" : "pods"}${each && ` of ${each}`}`;
  });
  return `no room for ${groups.join(" and ")}`;
}

/** Says `never` only with a proof, so a packing that Berth merely failed to find counts as unknown. */
export function fitOf(
  cluster: { readonly runsKueue: boolean; readonly mayGrow: boolean },
  empty: readonly Bin[],
  free: readonly Bin[],
  pods: readonly Pods[],
): Fit {
  if (canPack(free, pods)) return NOW;
  if (cluster.mayGrow) return UNKNOWN;
  if (canPack(empty, pods)) return LATER;
  const reason = shortfall(empty, pods);
  if (reason === undefined) return shortfall(free, pods) ? LATER : UNKNOWN;
  // A worker's own Kueue adds the tolerations of its own flavors, which Berth does not see.
  return cluster.runsKueue && !shortfall(empty.map(untainted), pods) ? UNKNOWN : { kind: "never", reason };
}
