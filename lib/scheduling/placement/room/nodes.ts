import type { NodeShape } from "../../../model/api/berth.ts";
import { type Taint, untoleratedTaint } from "../../../model/api/pod.ts";
import { type Quantity, QuantityError, toAmount } from "../../../model/api/quantity.ts";
import { type Labels, meetsRequirement, type Requirement } from "../../../model/api/selector.ts";
import { perObject } from "../../../model/memo.ts";
import type { Cluster, PodNeed, Resources } from "../plugin.ts";
import { type Room, toResources, toRoom } from "./room.ts";

export interface NodeTraits {
  readonly labels: Labels;
  readonly varyingLabels: ReadonlySet<string>;
  readonly taints: readonly Taint[];
  readonly isTainted: boolean;
  readonly allocatable: Room;
}

/** Nodes that are alike and have the same room each. */
export interface Bin {
  readonly traits: NodeTraits;
  readonly count: number;
  readonly room: Room;
}

export interface Nodes {
  readonly empty: readonly Bin[];
  /** After the pods that Berth did not start. */
  readonly free: readonly Bin[];
}

const readRoom = (list: Readonly<Record<string, Quantity>>): Room =>
  toRoom(new Map(Object.entries(list).map(([name, value]) => [name, Math.max(0, Number(toAmount(name, value)))])));

const kindsOffered = ({ allocatable }: NodeShape): number => Object.values(allocatable).filter((a) => a !== "0").length;

const readShapes = perObject((shapes: readonly NodeShape[]): Nodes | null => {
  const empty: Bin[] = [];
  const free: Bin[] = [];
  try {
    // Plain nodes fill first, which keeps the processors of GPU nodes for the jobs that need GPUs.
    for (const shape of shapes.toSorted((a, b) => kindsOffered(a) - kindsOffered(b))) {
      const { count, labels = {}, varyingLabels, taints = [] } = shape;
      if (count <= 0) continue;
      const allocatable = readRoom(shape.allocatable);
      const traits = {
        labels,
        varyingLabels: new Set(varyingLabels),
        taints,
        isTainted: taints.length > 0,
        allocatable,
      };
      empty.push({ traits, count, room: allocatable });
      free.push({ traits, count, room: readRoom(shape.free) });
    }
  } catch (error) {
    if (error instanceof QuantityError) return null;
    throw error;
  }
  return empty.length > 0 ? { empty, free } : null;
});

/** Undefined if the cluster has no nodes or they cannot be read. */
export function nodesOf({ worker }: Cluster): Nodes | undefined {
  const shapes = worker?.status?.nodeShapes;
  return (shapes && readShapes(shapes)) ?? undefined;
}

function mayMeetAll({ labels, varyingLabels }: NodeTraits, requirements: readonly Requirement[]): boolean {
  for (const each of requirements) if (!varyingLabels.has(each.key) && !meetsRequirement(labels, each)) return false;
  return true;
}

/** A label that varies among the nodes may have any value. */
export const hasWantedLabels = (traits: NodeTraits, { nodeLabels, nodeTerms }: PodNeed): boolean =>
  mayMeetAll(traits, nodeLabels) && (nodeTerms.length === 0 || nodeTerms.some((term) => mayMeetAll(traits, term)));

export const admits = (traits: NodeTraits, need: PodNeed): boolean =>
  hasWantedLabels(traits, need) && (!traits.isTainted || !untoleratedTaint(traits.taints, need.tolerations));

export const totalRoom = perObject((bins: readonly Bin[]): Resources => {
  const total: number[] = [];
  for (const { count, room } of bins) {
    for (const [slot, amount] of room.entries()) total[slot] = (total[slot] ?? 0) + count * amount;
  }
  return toResources(total);
});
