import * as z from "zod";
import { stringMap, timestamp } from "./meta.ts";
import { taint } from "./pod.ts";
import { resourceList } from "./quantity.ts";
import { requirement } from "./selector.ts";

// What a worker's autoscaler may still add, and what it has lately failed to. Both are in its WorkerCluster's status.

/** In the order in which Karpenter tries them. */
export const CAPACITY_TYPES = ["reserved", "spot", "on-demand"] as const;
const capacityType = z.enum(CAPACITY_TYPES);
export type CapacityType = z.infer<typeof capacityType>;

export const NODE_LABEL = {
  instanceType: "node.kubernetes.io/instance-type",
  nodePool: "karpenter.sh/nodepool",
  capacityType: "karpenter.sh/capacity-type",
  /** On EKS's managed node groups: `SPOT`, `ON_DEMAND` or `CAPACITY_BLOCK`. */
  groupCapacityType: "eks.amazonaws.com/capacityType",
} as const;

/** Karpenter's label, and that of EKS Auto Mode. */
export const RESERVATION_LABELS = [
  "karpenter.k8s.aws/capacity-reservation-id",
  "eks.amazonaws.com/capacity-reservation-id",
];

/** How Karpenter and EKS Auto Mode begin the labels that follow from an instance type. */
export const SIZE_PREFIXES = ["karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-"];

const reservation = z.object({
  id: z.string(),
  instanceType: z.string(),
  drainsAt: timestamp.optional().describe("For a Capacity Block, when its nodes begin to be drained."),
});

export const pool = z.object({
  name: z.string().describe("Its NodePool or node group."),
  autoscaler: z.enum(["Karpenter", "ClusterAutoscaler"]),
  state: z
    .enum(["Ready", "NotReady", "Unknown"])
    .describe("An `Unknown` one may serve any job, and a `NotReady` one none."),
  problem: z.string().optional(),
  labels: stringMap.optional().describe("Those that all its nodes have."),
  requirements: z.array(requirement).optional().describe("The labels that its nodes may have."),
  taints: z.array(taint).optional(),
  capacityTypes: z.array(capacityType),
  instanceTypes: z
    .array(z.string())
    .optional()
    .describe("A node group's. Absent for a NodePool, and if no node was seen."),
  limits: resourceList.optional().describe("The most that it may have, by resource and as `nodes`."),
  headroom: resourceList.optional().describe("What is left of `limits`."),
  launching: z
    .array(z.object({ instanceType: z.string(), capacityType, count: z.int() }))
    .optional()
    .describe("Nodes that count against its limits and take no pods yet."),
  reservations: z.array(reservation).optional(),
});
export type Pool = z.infer<typeof pool>;

export const shortage = z.object({
  pool: z.string(),
  capacityType,
  instanceTypes: z.array(z.string()).optional().describe("Absent where it is all of the pool's."),
  cause: z.enum(["StockOut", "AccountQuota", "BrokenPool"]),
  message: z.string().describe("The autoscaler's own words."),
  since: timestamp,
  lastFound: timestamp.optional().describe("Only what happens after this ends or renews it."),
  until: timestamp.describe("No job is sent for it before this, and then one at a time until a node comes."),
  failures: z.int().describe("How often in a row it was found short."),
});
export type Shortage = z.infer<typeof shortage>;

/** Millicores for `cpu`, and whole units for everything else. */
const amounts = z.record(z.string(), z.number());

/** A size of node. A cluster's are stored with its nodes, since a pool may allow hundreds. */
export const instanceType = z.object({
  name: z.string(),
  /** Those that follow from the type. It has no devices or disks but these, and other `instance-` labels may have any value. */
  labels: stringMap,
  /** What counts against a pool's limits. */
  capacity: amounts,
  allocatable: amounts,
  /** The amounts are those of a real node, and no estimate. */
  isSeen: z.boolean().optional(),
});
export type InstanceType = z.infer<typeof instanceType>;
