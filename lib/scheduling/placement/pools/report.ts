import type { CapacityType, Shortage } from "../../../model/api/capacity.ts";
import type { PoolFit } from "./fit.ts";
import type { Growth } from "./growth.ts";

/** Nodes of one kind that Berth expects an autoscaler to launch. The autoscaler may choose others. */
export interface NewNodes {
  readonly pool: string;
  readonly capacityType: CapacityType;
  /** Absent for a size that Berth does not know, of which each pod counts as one. */
  readonly instanceType?: string | undefined;
  readonly count: number;
}

export function newNodesOf(launches: Growth["launches"]): NewNodes[] {
  return [...Map.groupBy(launches, ({ offering }) => offering)].map(([{ pool, capacityType, size }, alike]) => ({
    pool: pool.name,
    capacityType,
    instanceType: size?.name,
    count: alike.reduce((sum, { nodes }) => sum + nodes, 0),
  }));
}

export const showNewNodes = ({ count, capacityType, instanceType }: Omit<NewNodes, "pool">): string =>
  `${count} ${capacityType} ${instanceType ?? (count === 1 ? "node" : "nodes")}`;

/** What a cluster's pools do for a job that finds no room on its nodes, as plain JSON. */
export interface PoolVerdict {
  readonly kind: PoolFit["kind"];
  /** For `launch`. Empty if nodes that are on their way have room. */
  readonly newNodes: readonly NewNodes[];
  /** The pools whose limits hold it back. */
  readonly full: readonly string[];
  readonly shortages: readonly Shortage[];
}

export const verdictOf = (fit: PoolFit): PoolVerdict =>
  fit.kind === "launch"
    ? { kind: fit.kind, newNodes: newNodesOf(fit.launches), full: [], shortages: [] }
    : { kind: fit.kind, newNodes: [], full: [...new Set(fit.full)], shortages: [...new Set(fit.shortages)] };

export const describeLaunch = ({ newNodes }: PoolVerdict): string =>
  newNodes.map((each) => `pool ${each.pool} would launch ${showNewNodes(each)}`).join(", and ") ||
  "nodes that are on their way have room for it";
