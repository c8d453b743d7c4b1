import type { Pool, Shortage } from "../../../model/api/capacity.ts";
import { untoleratedTaint } from "../../../model/api/pod.ts";
import type { Fit, PodNeed, Pods } from "../plugin.ts";
import { showAmount, showTaint } from "../room/fit.ts";
import type { Bin } from "../room/nodes.ts";
import { packWhatFits } from "../room/packing.ts";
import { anyOffering, fromScratch, type Growth, grow, isToBeHad, offeringsFor, shortageOf } from "./growth.ts";
import { hasLabelsFor, type Offering } from "./offerings.ts";

/** What a cluster's pools do for a job that finds no room on its nodes. */
export type PoolFit =
  /** They can launch what is lacking now, or if other jobs leave. */
  | { readonly kind: "launch"; readonly launches: Growth["launches"] }
  | {
      readonly kind: "later" | "short" | "never";
      readonly reason: string;
      /** The pools that have given out their limits. */
      readonly full?: readonly string[];
      readonly shortages?: readonly Shortage[];
    };

const MAX_NAMED = 3;

const CAUSES: Record<Shortage["cause"], string> = {
  StockOut: "out of stock",
  AccountQuota: "at the account's quota",
  BrokenPool: "failing to launch",
};

/** In words that stay the same for as long as it lasts. */
export const describeShortage = ({ pool, capacityType, cause, since }: Shortage): string =>
  `${capacityType} nodes of pool ${pool} are ${CAUSES[cause]} since ${since}`;

function listed(reasons: Iterable<string>): string {
  const all = [...new Set(reasons)];
  return [...all.slice(0, MAX_NAMED), ...(all.length > MAX_NAMED ? [`${all.length - MAX_NAMED} more`] : [])].join(
    ", and ",
  );
}

function whyNotToBeHad(growth: Growth, offering: Offering): string {
  const shortage = shortageOf(growth, offering);
  return shortage ? describeShortage(shortage) : `pool ${offering.pool.name} is not ready (${offering.pool.problem})`;
}

const showLimits = ({ limits = {} }: Pool): string =>
  Object.entries(limits)
    .map(([resource, amount]) => `${amount} ${resource}`)
    .join(", ");

function whyNotFrom(pool: Pool, growth: Growth, need: PodNeed): string {
  if (offeringsFor(growth, need).some((each) => each.pool === pool))
    return `pool ${pool.name} is limited to ${showLimits(pool)}`;
  const labelled = growth.offerings.filter((each) => each.pool === pool && hasLabelsFor(each, need));
  if (!labelled.length) return `pool ${pool.name} has no node with the labels that its pods select`;
  for (const [resource, amount] of need.requests) {
    const largest = Math.max(...labelled.map(({ size }) => (size ? (size.allocatable[resource] ?? 0) : Infinity)));
    if (largest < amount && resource !== "pods")
      return `the largest node of pool ${pool.name} has ${showAmount(resource, largest)} ${resource}`;
  }
  const taint = untoleratedTaint(pool.taints ?? [], need.tolerations);
  return taint
    ? `pool ${pool.name} has the taint ${showTaint(taint)}`
    : `no node of pool ${pool.name} has all that a pod asks for`;
}

/** `free` is what the nodes have now, and `empty` what they would have without pods. */
export function poolFit(
  growth: Growth,
  idle: Growth,
  empty: readonly Bin[],
  free: readonly Bin[],
  pods: readonly Pods[],
): PoolFit {
  const lacking = packWhatFits(free, pods).left;
  const grown = grow({ ...growth, launches: [] }, lacking);
  if (!grown.left.length) return { kind: "launch", launches: grown.growth.launches };

  const wanted = lacking.flatMap(({ need }) => offeringsFor(growth, need));
  const troubles = wanted.filter((each) => !isToBeHad(growth, each)).map((each) => whyNotToBeHad(growth, each));
  const shortages = wanted.flatMap((each) => shortageOf(growth, each) ?? []);
  // Once jobs leave, either the nodes that are there serve it, or they go and others come in their place.
  const beyond = packWhatFits(empty, pods).left;
  const canEver = (isUsable: (offering: Offering) => boolean) =>
    !grow(idle, beyond, isUsable).left.length || !grow(fromScratch(idle), pods, isUsable).left.length;
  if (canEver((offering) => isToBeHad(growth, offering))) {
    const full = wanted.filter((each) => isToBeHad(growth, each)).map(({ pool }) => pool);
    const given = full.map((pool) => `pool ${pool.name} has given out its ${showLimits(pool)}`);
    return { kind: "later", reason: listed([...given, ...troubles]), full: full.map(({ name }) => name), shortages };
  }
  if (canEver(anyOffering)) return { kind: "short", reason: listed(troubles), shortages };
  const [{ need } = { need: undefined }] = grow(idle, beyond, anyOffering).left;
  return {
    kind: "never",
    reason: listed(need ? growth.headroom.keys().map((pool) => whyNotFrom(pool, growth, need)) : []),
  };
}

/** `onNodes` is how the job fits on the nodes that are there, which is not now. */
export function withPools(onNodes: Fit | undefined, pools: PoolFit, lackOfRoom: () => string): Fit {
  if (pools.kind === "launch") return { kind: "unknown" };
  if (pools.kind === "short") return { kind: "never", reason: pools.reason };
  if (pools.kind === "later")
    return { kind: "later", reason: [lackOfRoom(), pools.reason].filter(Boolean).join(", and ") };
  if (onNodes && onNodes.kind !== "never") return onNodes;
  return { kind: "never", reason: `${onNodes?.reason ?? "it has no nodes"}, and ${pools.reason}` };
}

/** Whether the pools would serve the pods if these tolerated every taint. */
export function mayTolerate(idle: Growth, pods: readonly Pods[]): boolean {
  const tolerant = pods.map(({ need, count }) => ({ count, need: { ...need, tolerations: [{ operator: "Exists" }] } }));
  return !grow(fromScratch(idle), tolerant).left.length;
}
