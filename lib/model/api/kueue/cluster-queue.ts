import * as z from "zod";
import { conditions } from "../conditions.ts";
import { objectMeta as metadata } from "../meta.ts";
import { quantity } from "../quantity.ts";
import { labelSelector } from "../selector.ts";
import { kueueKind } from "./group.ts";
import { fairSharing, fairSharingStatus, resourceGroup, stopPolicy, workloadCounts } from "./quota.ts";

const search = z.enum(["MayStopSearch", "TryNextFlavor"]);

const flavorFungibility = z.object({
  whenCanBorrow: search.default("MayStopSearch"),
  whenCanPreempt: search.default("TryNextFlavor"),
  preference: z.enum(["BorrowingOverPreemption", "PreemptionOverBorrowing"]).optional(),
});

const preemption = z.object({
  withinClusterQueue: z.enum(["Never", "LowerPriority", "LowerOrNewerEqualPriority"]).default("Never"),
  reclaimWithinCohort: z.enum(["Never", "LowerPriority", "Any"]).default("Never"),
  borrowWithinCohort: z
    .object({ policy: z.enum(["Never", "LowerPriority"]).default("Never"), maxPriorityThreshold: z.int().optional() })
    .prefault({}),
});

const checkRule = z.object({ name: z.string(), onFlavors: z.array(z.string()).optional() });

const clusterQueueSpec = z.object({
  resourceGroups: z.array(resourceGroup).optional(),
  cohortName: z.string().optional(),
  queueingStrategy: z.enum(["StrictFIFO", "BestEffortFIFO"]).default("BestEffortFIFO"),
  namespaceSelector: labelSelector.optional(),
  flavorFungibility: flavorFungibility.prefault({}),
  preemption: preemption.prefault({}),
  admissionChecksStrategy: z.object({ admissionChecks: z.array(checkRule) }).optional(),
  stopPolicy,
  fairSharing: fairSharing.optional(),
  admissionScope: z.object({ admissionMode: z.string() }).optional(),
  concurrentAdmissionPolicy: z.record(z.string(), z.unknown()).optional(),
});

const flavorUsage = z.object({
  name: z.string(),
  resources: z.array(z.object({ name: z.string(), total: quantity.optional(), borrowed: quantity.optional() })),
});

const clusterQueueStatus = z.object({
  conditions: conditions.optional(),
  ...workloadCounts,
  flavorsReservation: z.array(flavorUsage).optional(),
  flavorsUsage: z.array(flavorUsage).optional(),
  fairSharing: fairSharingStatus.optional(),
});
export type ClusterQueueStatus = z.infer<typeof clusterQueueStatus>;

const clusterQueue = z.object({ metadata, spec: clusterQueueSpec.prefault({}), status: clusterQueueStatus.optional() });
export type ClusterQueue = z.infer<typeof clusterQueue>;

export const clusterQueues = kueueKind("ClusterQueue", "clusterqueues", "Cluster", clusterQueue);
