import type { NodeShape } from "../../model/api/berth.ts";
import type { Taint } from "../../model/api/pod.ts";
import { type Amounts, formatAmounts } from "../../model/api/quantity.ts";
import type { Labels } from "../../model/api/selector.ts";
import { HOSTNAME } from "../../model/topology/request.ts";

const MAX_SHAPES = 64;
/** On more nodes than this, a label that never repeats a value is taken to name the node. */
const MAX_UNIQUE_VALUES = 8;
const STANDARD_RESOURCE = /^(cpu|memory|pods|ephemeral-storage)$/;

export interface NodeFacts {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly allocatable: Amounts;
  readonly free: Amounts;
}

type KeyOf = (node: NodeFacts) => string;
type Groups = (readonly [key: string, nodes: NodeFacts[]])[];

const byKey = <T>([a]: readonly [string, T], [b]: readonly [string, T]): number => (a < b ? -1 : a > b ? 1 : 0);
const sortedEntries = <T>(record: Readonly<Record<string, T>>) => Object.entries(record).sort(byKey);
const taintKey = ({ key, value = "", effect }: Taint): string => `${key}=${value}:${effect}`;
const taintsKey: KeyOf = ({ taints }) => taints.map(taintKey).sort().join();

/** How many values each label has. Infinite for those that name a node. */
export function labelVariety(nodes: readonly NodeFacts[]): Map<string, number> {
  const uses = Map.groupBy(
    nodes.flatMap(({ labels }) => Object.entries(labels)),
    ([key]) => key,
  );
  return new Map(
    [...uses].map(([key, entries]) => {
      const values = new Set(entries.map(([, value]) => value)).size;
      return [key, key === HOSTNAME || (values === entries.length && values > MAX_UNIQUE_VALUES) ? Infinity : values];
    }),
  );
}

/** Ways to tell kinds of node apart, from the finest to one that cannot. */
function kindKeys(variety: ReadonlyMap<string, number>): KeyOf[] {
  const keyOf =
    (mostValues: number, size: (amount: bigint) => unknown): KeyOf =>
    (node) => {
      const labels = sortedEntries(node.labels).filter(([key]) => (variety.get(key) ?? 0) <= mostValues);
      const sizes = sortedEntries(node.allocatable).map(([resource, amount]) => [resource, size(amount)]);
      return JSON.stringify([sizes, taintsKey(node), labels]);
    };
  const roughly = (amount: bigint) => Number(amount).toPrecision(2);
  return [
    keyOf(Number.MAX_SAFE_INTEGER, String),
    ...[Number.MAX_SAFE_INTEGER, 16, 8, 4, 2, 0].map((mostValues) => keyOf(mostValues, roughly)),
    keyOf(0, () => ""),
    () => "",
  ];
}

/** Free room in so many steps of the node's size. Devices stay exact for as long as they can. */
const roomKey =
  (standardSteps: bigint | "exact", deviceSteps: bigint | "exact"): KeyOf =>
  ({ allocatable, free }) =>
    sortedEntries(allocatable)
      .map(([resource, size]) => {
        const steps = STANDARD_RESOURCE.test(resource) ? standardSteps : deviceSteps;
        const room = free[resource] ?? 0n;
        return steps === "exact" ? room : (room * steps + size - 1n) / size;
      })
      .join();

const ROOM_KEYS: readonly KeyOf[] = [
  roomKey("exact", "exact"),
  ...[32n, 8n, 4n, 2n, 1n].map((steps) => roomKey(steps, "exact")),
  roomKey(1n, 2n),
  roomKey(0n, 1n),
  () => "",
];

/** Splits the groups by the first key that leaves no more than `most`. The last key splits nothing. */
function split(groups: Groups, keys: readonly KeyOf[], most: number): Groups {
  for (const keyOf of keys) {
    const finer = groups.flatMap(([, nodes]) => [...Map.groupBy(nodes, keyOf)].sort(byKey));
    if (finer.length <= most) return finer;
  }
  return groups;
}

function largest(lists: readonly Amounts[]): Record<string, string> {
  const most: Record<string, bigint> = {};
  for (const [resource, amount] of lists.flatMap((list) => Object.entries(list))) {
    if (amount >= (most[resource] ?? 0n)) most[resource] = amount;
  }
  return formatAmounts(Object.fromEntries(sortedEntries(most)));
}

/** Where the nodes differ, the shape takes the side that lets more pods in. */
function toShape(nodes: readonly NodeFacts[], variety: ReadonlyMap<string, number>): NodeShape {
  const first = nodes[0];
  const shared = sortedEntries(first?.labels ?? {}).filter(
    ([key, value]) => variety.get(key) !== Infinity && nodes.every(({ labels }) => labels[key] === value),
  );
  const varying = new Set(nodes.flatMap(({ labels }) => Object.keys(labels)));
  for (const [key] of shared) varying.delete(key);
  const taints = (first?.taints ?? [])
    .filter((taint) => nodes.every((node) => node.taints.some((each) => taintKey(each) === taintKey(taint))))
    .sort((a, b) => (taintKey(a) < taintKey(b) ? -1 : 1));
  return {
    count: nodes.length,
    ...(shared.length > 0 ? { labels: Object.fromEntries(shared) } : {}),
    ...(varying.size > 0 ? { varyingLabels: [...varying].sort() } : {}),
    ...(taints.length > 0 ? { taints } : {}),
    allocatable: largest(nodes.map(({ allocatable }) => allocatable)),
    free: largest(nodes.map(({ free }) => free)),
  };
}

/** Exact while that takes no more than MAX_SHAPES. Beyond, half of them are kept for telling full from free. */
export function mergeNodes(nodes: NodeFacts[]): NodeShape[] {
  const variety = labelVariety(nodes);
  const keys = kindKeys(variety);
  const all: Groups = [["", nodes]];
  const exactKinds = split(all, keys.slice(0, 1), Infinity);
  const exact = split(exactKinds, ROOM_KEYS.slice(0, 1), Infinity);
  const groups = exact.length <= MAX_SHAPES ? exact : split(split(all, keys, MAX_SHAPES / 2), ROOM_KEYS, MAX_SHAPES);
  return groups.map(([, members]) => toShape(members, variety));
}
