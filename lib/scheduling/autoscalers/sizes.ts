import { type InstanceType, NODE_LABEL, type Pool, SIZE_PREFIXES } from "../../model/api/capacity.ts";
import type { Node } from "../../model/api/core.ts";
import { type Quantity, toAmounts } from "../../model/api/quantity.ts";
import { takesPods } from "../nodes/capacity.ts";
import { allows } from "../placement/pools/offerings.ts";
import { ANY_DISK, inBothSpellings } from "./ec2-sizes.ts";

type Amounts = InstanceType["capacity"];

export const toNumbers = (list: Readonly<Record<string, Quantity>> | undefined): Amounts =>
  Object.fromEntries(
    Object.entries(toAmounts(list)).flatMap(([name, each]) => (each > 0n ? [[name, Number(each)]] : [])),
  );

function largest(lists: readonly Amounts[]): Amounts {
  const most: Amounts = {};
  for (const [name, amount] of lists.flatMap(Object.entries)) most[name] = Math.max(most[name] ?? 0, amount);
  return most;
}

function labelsOf({ metadata: { labels = {} } }: Node): InstanceType["labels"] {
  const facts = Object.entries(labels).flatMap(([key, value]) => {
    const prefix = SIZE_PREFIXES.find((each) => key.startsWith(each));
    return prefix ? [[key.slice(prefix.length), value] as const] : [];
  });
  const arch = labels["kubernetes.io/arch"];
  // Tenancy is chosen for each node.
  return {
    ...inBothSpellings(facts.filter(([key]) => key !== "tenancy")),
    ...(arch && { "kubernetes.io/arch": arch }),
  };
}

/** A resource that the nodes do not list stays as it was, since a device is reported some time after its node. */
function corrected(name: string, nodes: readonly Node[], before: InstanceType | undefined): InstanceType {
  const seen = (field: "capacity" | "allocatable") =>
    largest(nodes.map(({ status }) => toNumbers(status?.[field] ?? status?.allocatable)));
  return {
    name,
    labels: Object.assign({}, ...nodes.map(labelsOf), before?.labels),
    capacity: { ...before?.capacity, ...seen("capacity") },
    allocatable: { ...before?.allocatable, ...seen("allocatable"), ...ANY_DISK },
    isSeen: true,
  };
}

/** The sizes that some pool allows. What nodes show beats what they once showed, which beats EC2's estimate. */
export function sizesFor(
  pools: readonly Pool[],
  nodes: readonly Node[],
  remembered: readonly InstanceType[],
  fromEc2: readonly InstanceType[] = [],
): InstanceType[] {
  const sizes = new Map(remembered.map((size) => [size.name, size]));
  for (const size of fromEc2) {
    const seen = sizes.get(size.name);
    const allocatable = { ...size.allocatable, ...seen?.allocatable };
    sizes.set(size.name, seen?.isSeen ? { ...seen, labels: { ...seen.labels, ...size.labels }, allocatable } : size);
  }
  const byType = Map.groupBy(nodes.filter(takesPods), ({ metadata }) => metadata.labels?.[NODE_LABEL.instanceType]);
  for (const [name, alike] of byType) if (name) sizes.set(name, corrected(name, alike, sizes.get(name)));
  return [...sizes.values()]
    .filter((size) => pools.some((pool) => allows(pool, size)))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
