import type { NodeShape, NodeSlice } from "../../../model/api/berth.ts";
import { type Taint, untoleratedTaint } from "../../../model/api/pod.ts";
import { type Quantity, QuantityError, toAmount } from "../../../model/api/quantity.ts";
import { type Labels, meetsRequirement, type Requirement } from "../../../model/api/selector.ts";
import { isSameList, perObject, remembered } from "../../../model/memo.ts";
import { decodeSlice } from "../../nodes/slices.ts";
import type { Cluster, PodNeed, Resources } from "../plugin.ts";
import type { Sizes } from "../pools/offerings.ts";
import { plus, type Room, spareAt, toResources, toRoom } from "./room.ts";

export interface NodeTraits {
  readonly labels: Labels;
  readonly varyingLabels: ReadonlySet<string>;
  readonly taints: readonly Taint[];
  readonly isTainted: boolean;
  readonly allocatable: Room;
  readonly resourceCount: number;
}

/** What one node has that others of its kind do not. */
export interface NodeIdentity {
  /** Its `varyingLabels`, with its name under NODE_NAME. */
  readonly labels: Labels;
}

/** Nodes that are alike and have the same room each, or one named node. Room is below zero where it is overdrawn. */
export interface Bin {
  readonly traits: NodeTraits;
  readonly node: NodeIdentity | undefined;
  readonly count: number;
  readonly room: Room;
}

/** Room that is taken on the named node at this index. */
export interface Use {
  readonly at: number;
  readonly room: Room;
}

/** Named nodes keep their index in every list of bins that is made from these. */
export interface Nodes {
  readonly empty: readonly Bin[];
  /** After the pods that Berth did not start. */
  readonly free: readonly Bin[];
  /** Where Berth's pods were at the last look, by the UID of their Workload. Undefined if the nodes have no names. */
  readonly seen: ReadonlyMap<string, readonly Use[]> | undefined;
  /** The sizes of node that its pools may launch. */
  readonly sizes?: Sizes | undefined;
}

/** The key under which a pod's `matchFields` selects a node by name. */
export const NODE_NAME = "metadata.name";

const readRoom = (list: Readonly<Record<string, Quantity>>): Room =>
  toRoom(new Map(Object.entries(list).map(([name, value]) => [name, Math.max(0, Number(toAmount(name, value)))])));

const asRoom = (amounts: Readonly<Record<string, number>>): Room => toRoom(new Map(Object.entries(amounts)));

/** Plain nodes fill first, which keeps the processors of GPU nodes for the jobs that need GPUs. */
const plainFirst = (a: NodeTraits, b: NodeTraits): number => a.resourceCount - b.resourceCount;

function traitsOf(labels: Labels, varying: Iterable<string>, taints: readonly Taint[], allocatable: Room): NodeTraits {
  const resourceCount = allocatable.filter((amount) => amount > 0).length;
  const varyingLabels = new Set(varying).add(NODE_NAME);
  return { labels, varyingLabels, taints, isTainted: taints.length > 0, allocatable, resourceCount };
}

const asEmpty = (bin: Bin): Bin => (bin.room === bin.traits.allocatable ? bin : withRoom(bin, bin.traits.allocatable));

export const withRoom = ({ traits, node, count }: Bin, room: Room, nodes = count): Bin => ({
  traits,
  node,
  count: nodes,
  room,
});

const fromShapes = perObject((shapes: readonly NodeShape[]): Nodes | null => {
  try {
    const free = shapes
      .filter(({ count }) => count > 0)
      .map(({ count, labels = {}, varyingLabels = [], taints = [], allocatable, free }): Bin => {
        const traits = traitsOf(labels, varyingLabels, taints, readRoom(allocatable));
        return { traits, node: undefined, count, room: readRoom(free) };
      })
      .sort((a, b) => plainFirst(a.traits, b.traits));
    return { empty: free.map(asEmpty), free, seen: undefined };
  } catch (error) {
    if (error instanceof QuantityError) return null;
    throw error;
  }
});

const readSlice = perObject((slice: NodeSlice) => {
  const { kinds = [], nodes, sizes } = decodeSlice(slice) ?? {};
  const varying = new Set(nodes?.flatMap(({ labels }) => Object.keys(labels)));
  const allTraits = kinds.map(({ labels, taints, allocatable }) =>
    traitsOf(labels, varying, taints, asRoom(allocatable)),
  );
  const named = nodes?.flatMap(({ name, kind, labels, free, own }) => {
    const traits = allTraits[kind];
    if (!traits) return [];
    labels[NODE_NAME] = name;
    const bin: Bin = { traits, node: { labels }, count: 1, room: free ? asRoom(free) : traits.allocatable };
    return { name, bin, own };
  });
  return named ? { named, sizes } : null;
});

function joinSlices(slices: readonly NodeSlice[]): Nodes | undefined {
  const read = slices.map(readSlice).filter((each) => each !== null);
  if (read.length < slices.length) return undefined;
  // While the number of slices changes, a node may be in two of them.
  const nodes = [...new Map(read.flatMap(({ named }) => named).map((node) => [node.name, node])).values()];
  nodes.sort((a, b) => plainFirst(a.bin.traits, b.bin.traits) || (a.name < b.name ? -1 : 1));
  const seen = new Map<string, Use[]>();
  nodes.forEach(({ own = {} }, at) => {
    for (const [uid, used] of Object.entries(own)) remembered(seen, uid, () => []).push({ at, room: asRoom(used) });
  });
  const free = nodes.map(({ bin }) => bin);
  return { empty: free.map(asEmpty), free, seen, sizes: read.find(({ sizes }) => sizes)?.sizes };
}

const lastJoined = new WeakMap<
  NodeSlice,
  { readonly slices: readonly NodeSlice[]; readonly nodes: Nodes | undefined }
>();

/** The same object for as long as the slices are. Undefined if there are none, or one cannot be read. */
export function namedNodesIn(slices: readonly NodeSlice[] = []): Nodes | undefined {
  const [first] = slices;
  if (!first) return undefined;
  const last = lastJoined.get(first);
  if (last && isSameList(last.slices, slices)) return last.nodes;
  const nodes = joinSlices(slices);
  lastJoined.set(first, { slices, nodes });
  return nodes;
}

/** From its summary alone. Undefined if the cluster has no nodes or they cannot be read. */
export function summaryOf({ worker }: Cluster): Nodes | undefined {
  const shapes = worker?.status?.nodeShapes;
  const nodes = shapes && fromShapes(shapes);
  return nodes?.empty.length ? nodes : undefined;
}

export function labelOf({ traits, node }: Bin, key: string): string | undefined {
  const labels = node && traits.varyingLabels.has(key) ? node.labels : traits.labels;
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

function mayMeetAll({ traits, node }: Bin, requirements: readonly Requirement[]): boolean {
  for (const each of requirements) {
    const labels = traits.varyingLabels.has(each.key) ? node?.labels : traits.labels;
    if (labels && !meetsRequirement(labels, each)) return false;
  }
  return true;
}

/** On nodes without names, a label that varies among them may have any value. */
export const hasWantedLabels = (bin: Bin, { nodeLabels, nodeTerms }: PodNeed): boolean =>
  mayMeetAll(bin, nodeLabels) && (nodeTerms.length === 0 || nodeTerms.some((term) => mayMeetAll(bin, term)));

export const admits = (bin: Bin, need: PodNeed): boolean =>
  hasWantedLabels(bin, need) && (!bin.traits.isTainted || !untoleratedTaint(bin.traits.taints, need.tolerations));

export const untainted = (bin: Bin): Bin =>
  bin.traits.isTainted ? { ...bin, traits: { ...bin.traits, isTainted: false } } : bin;

export const totalRoom = perObject((bins: readonly Bin[]): Resources => {
  const total: number[] = [];
  for (const { count, room } of bins) {
    for (let slot = 0; slot < room.length; slot++) total[slot] = (total[slot] ?? 0) + count * spareAt(room, slot);
  }
  return toResources(total);
});

/** The named nodes' room once these uses are taken (-1) or given back (1). */
export function withUses(bins: readonly Bin[], uses: readonly Use[], sign: 1 | -1 = -1): readonly Bin[] {
  if (!uses.length) return bins;
  const after = bins.slice();
  for (const { at, room } of uses) {
    const bin = after[at];
    if (bin) after[at] = withRoom(bin, plus(bin.room, room, sign));
  }
  return after;
}
