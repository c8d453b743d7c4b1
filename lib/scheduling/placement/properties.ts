import { toNanos } from "../../model/api/quantity.ts";
import { perObject, remembered } from "../../model/memo.ts";
import type { Cluster, Cycle } from "./plugin.ts";
import { summaryOf, totalRoom } from "./room/nodes.ts";
import { type Unschedulable, unschedulable } from "./status.ts";

const NODE_COUNT = "kubernetes-fleet.io/node-count";
const RESOURCE_PROPERTY = /^resources\.kubernetes-fleet\.io\/(total|allocatable|available)-(.+)$/;
const NANO = 1_000_000_000n;

const declared = perObject(({ properties }: Cluster) => {
  const read = (name: string, value: string) =>
    toNanos(value) ?? unschedulable(`its property ${name} is ${JSON.stringify(value.slice(0, 40))}, not a quantity`);
  return new Map(Object.entries(properties).map(([name, value]) => [name, read(name, value)]));
});

function measured(cycle: Cycle, cluster: Cluster, name: string): bigint | undefined {
  if (name === NODE_COUNT) {
    const shapes = cluster.worker?.status?.nodeShapes;
    return shapes && BigInt(shapes.reduce((sum, { count }) => sum + count, 0)) * NANO;
  }
  const [, measure, resource] = RESOURCE_PROPERTY.exec(name) ?? [];
  const nodes = resource && summaryOf(cluster);
  if (!nodes) return undefined;
  const amount = (measure === "available" ? cycle.occupancy.freeOn(cluster) : totalRoom(nodes.empty))?.get(resource);
  if (amount === undefined && resource === "pods") return undefined;
  return BigInt(amount ?? 0) * (resource === "cpu" ? NANO / 1000n : NANO);
}

/** In billionths. What a WorkerCluster declares goes before what its nodes show. */
export const propertyOf = (cycle: Cycle, cluster: Cluster, name: string): bigint | Unschedulable | undefined =>
  declared(cluster).get(name) ?? measured(cycle, cluster, name);

export const toUnits = (nanos: bigint): number => Number(nanos) / 1e9;

interface Range {
  readonly lowest: number;
  readonly highest: number;
}

function findRange(cycle: Cycle, name: string): Range | null {
  const values = cycle.clusters.map((cluster) => propertyOf(cycle, cluster, name));
  const units = values.filter((value) => typeof value === "bigint").map(toUnits);
  return units.length > 0 ? { lowest: Math.min(...units), highest: Math.max(...units) } : null;
}

const knownRanges = perObject((_clusters: readonly Cluster[]) => new Map<string, Range | null>());

/** Over all of the queue's clusters that have the property, filtered or not. Only free room moves within a pass. */
export const rangeOf = (cycle: Cycle, name: string): Range | null =>
  RESOURCE_PROPERTY.exec(name)?.[1] === "available"
    ? findRange(cycle, name)
    : remembered(knownRanges(cycle.clusters), name, () => findRange(cycle, name));
