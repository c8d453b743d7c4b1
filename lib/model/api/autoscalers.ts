import * as z from "zod";
import { kubeEvents } from "./core.ts";
import { apiGroup, objectMeta as metadata, type Resource, stringMap } from "./meta.ts";
import { taint } from "./pod.ts";
import { resourceList } from "./quantity.ts";
import { requirement } from "./selector.ts";

// What Berth reads of the objects that Karpenter and Cluster Autoscaler write.

const karpenter = apiGroup("karpenter.sh", "v1");

const conditions = z
  .array(
    z.object({
      type: z.string(),
      status: z.string(),
      reason: z.string().optional(),
      message: z.string().optional(),
      lastTransitionTime: z.string().nullish(),
    }),
  )
  .optional();

const nodePool = z.object({
  metadata,
  spec: z.object({
    template: z.object({
      metadata: z.object({ labels: stringMap.optional() }).optional(),
      spec: z.object({
        nodeClassRef: z.object({ group: z.string(), kind: z.string(), name: z.string() }).optional(),
        requirements: z.array(requirement).default([]),
        taints: z.array(taint).optional(),
        startupTaints: z.array(taint).optional(),
      }),
    }),
    limits: resourceList.optional(),
    weight: z.int().optional(),
    replicas: z.int().optional(),
    disruption: z.object({ consolidateAfter: z.string().optional() }).optional(),
  }),
  status: z.object({ resources: resourceList.optional(), nodes: z.int().optional(), conditions }).optional(),
});
export type NodePool = z.infer<typeof nodePool>;

const nodeClaim = z.object({
  metadata,
  spec: z.object({ resources: z.object({ requests: resourceList.optional() }).optional() }).default({}),
  status: z
    .object({
      nodeName: z.string().optional(),
      capacity: resourceList.optional(),
      allocatable: resourceList.optional(),
      conditions,
    })
    .optional(),
});
export type NodeClaim = z.infer<typeof nodeClaim>;

const capacityReservation = z.object({
  id: z.string(),
  instanceType: z.string(),
  reservationType: z.string().optional(),
  state: z.string().optional(),
  endTime: z.string().nullish(),
});

const nodeClass = z.object({
  metadata,
  status: z.object({ capacityReservations: z.array(capacityReservation).nullish(), conditions }).optional(),
});
export type NodeClass = z.infer<typeof nodeClass>;

export const nodePools = karpenter("NodePool", "nodepools", "Cluster", nodePool);
export const nodeClaims = karpenter("NodeClaim", "nodeclaims", "Cluster", nodeClaim);
export const ec2NodeClasses = apiGroup("karpenter.k8s.aws", "v1")(
  "EC2NodeClass",
  "ec2nodeclasses",
  "Cluster",
  nodeClass,
);
const autoModeNodeClasses = apiGroup("eks.amazonaws.com", "v1")("NodeClass", "nodeclasses", "Cluster", nodeClass);

export const NODE_CLASS_KINDS = [ec2NodeClasses, autoModeNodeClasses];
export const KARPENTER_KINDS = [nodePools, nodeClaims, ...NODE_CLASS_KINDS];

/** Undefined for a pool of another cloud. */
export const nodeClassKindOf = ({ spec }: NodePool): Resource<NodeClass> | undefined =>
  NODE_CLASS_KINDS.find(({ group }) => group === spec.template.spec.nodeClassRef?.group);

const report = z.object({
  metadata,
  involvedObject: z.object({ name: z.string().default(""), uid: z.string().optional() }),
  reason: z.string().default(""),
  message: z.string().default(""),
  source: z.object({ component: z.string().optional() }).optional(),
  reportingComponent: z.string().optional(),
  lastTimestamp: z.string().nullish(),
  series: z.object({ lastObservedTime: z.string().nullish() }).nullish(),
});
/** An Event, with what tells who said what, and when. */
export type Report = z.infer<typeof report>;
export const reports: Resource<Report> = { ...kubeEvents, schema: report };

/** Karpenter's Event on a NodeClaim that it could not launch, and deletes. */
export const LAUNCH_REFUSED = "InsufficientCapacityError";

export const AUTOSCALER_STATUS = { namespace: "kube-system", name: "cluster-autoscaler-status" };

/** The labels by which EKS and eksctl name a node's group. */
export const GROUP_LABELS = ["eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"] as const;
