import { CAPACITY_TYPES, type CapacityType, NODE_LABEL, type Pool, type Shortage } from "../../model/api/capacity.ts";
import type { KubeObject } from "../../model/api/meta.ts";
import type { Offering } from "../placement/pools/offerings.ts";

/** One node that an autoscaler has asked for. Its kind is unknown until the cloud has answered. */
export interface Launch {
  readonly pool: string;
  /** Its NodeClaim. */
  readonly name?: string;
  readonly capacityType?: CapacityType | undefined;
  readonly instanceType?: string | undefined;
  /** What pods it is good for. */
  readonly room?: Readonly<Record<string, number>> | undefined;
  readonly sinceMs: number;
  readonly stage: "Requested" | "Launched" | "Joined" | "Failing";
  /** Its Node, and when that began to take pods. */
  readonly joined?: { readonly node: string; readonly atMs: number } | undefined;
  readonly problem?: string | undefined;
}

/** A node that an autoscaler did not get. */
export interface Failure {
  readonly pool: string;
  readonly name?: string | undefined;
  readonly cause: Shortage["cause"];
  readonly message: string;
  readonly atMs: number;
}

export const createdMs = ({ metadata }: KubeObject): number => Date.parse(metadata.creationTimestamp ?? "") || 0;

export const changedAtMs = (
  condition: { readonly lastTransitionTime?: string | null | undefined } | undefined,
): number => Date.parse(condition?.lastTransitionTime ?? "") || 0;

export function capacityTypeOf({ metadata: { labels = {} } }: KubeObject): CapacityType | undefined {
  const ofGroups: Record<string, CapacityType> = { SPOT: "spot", ON_DEMAND: "on-demand", CAPACITY_BLOCK: "reserved" };
  const own = CAPACITY_TYPES.find((each) => each === labels[NODE_LABEL.capacityType]);
  return own ?? ofGroups[labels[NODE_LABEL.groupCapacityType] ?? ""];
}

export const mayBeOf = ({ pool, capacityType, instanceType }: Launch, offering: Offering): boolean =>
  pool === offering.pool.name &&
  (capacityType ?? offering.capacityType) === offering.capacityType &&
  (!instanceType || !offering.size || instanceType === offering.size.name);

/** By the codes of EC2, which both autoscalers pass on. */
export function causeOf(message: string): Shortage["cause"] {
  if (/(Vcpu|Instance|Volume)LimitExceeded|Max(SpotInstance|Fleet)CountExceeded|quota|vCPU limit/i.test(message))
    return "AccountQuota";
  return /InsufficientFreeAddresses|timeout|timed out/i.test(message) ? "BrokenPool" : "StockOut";
}

export function countLaunching(launches: readonly Launch[]): Pool["launching"] {
  const underWay = launches.filter(({ stage }) => stage === "Launched");
  const kinds = Map.groupBy(underWay, ({ instanceType, capacityType }) => `${instanceType} ${capacityType}`);
  const counts = [...kinds]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, alike]) => {
      const { instanceType, capacityType } = alike[0] ?? {};
      return instanceType && capacityType ? { instanceType, capacityType, count: alike.length } : [];
    });
  return counts.length ? counts : undefined;
}

/** It keeps what was last known of it. */
export const unknownPool = (pool: Pick<Pool, "name" | "autoscaler"> & Partial<Pool>, problem: string): Pool => ({
  capacityTypes: ["spot", "on-demand"],
  ...pool,
  state: "Unknown",
  problem,
  launching: undefined,
});
