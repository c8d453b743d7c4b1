import * as z from "zod";
import { conditions } from "./conditions.ts";
import { apiGroup, objectMeta as metadata, stringMap, timestamp } from "./meta.ts";
import { KUEUE, OPTION } from "./names.ts";
import { taint, toleration } from "./pod.ts";
import { quantity, resourceList } from "./quantity.ts";
import { labelSelector } from "./selector.ts";

export const kueueKind = apiGroup(KUEUE.group, "v1beta2");

const resourceQuota = z.object({
  name: z.string(),
  nominalQuota: quantity,
  borrowingLimit: quantity.optional(),
  lendingLimit: quantity.optional(),
});

export const resourceGroup = z.object({
  coveredResources: z.array(z.string()),
  flavors: z.array(z.object({ name: z.string(), resources: z.array(resourceQuota) })),
});
export type ResourceGroup = z.infer<typeof resourceGroup>;

export const fairSharing = z.object({ weight: quantity.default(1) });
export const fairSharingStatus = z.object({ weightedShare: z.number().meta({ type: "integer", format: "int64" }) });

export const stopPolicy = z.enum(["None", "Hold", "HoldAndDrain"]).default("None");

export const workloadCounts = {
  pendingWorkloads: z.int().optional(),
  reservingWorkloads: z.int().optional(),
  admittedWorkloads: z.int().optional(),
};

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

const cohort = z.object({
  metadata,
  spec: z
    .object({
      parentName: z.string().optional(),
      resourceGroups: z.array(resourceGroup).optional(),
      fairSharing: fairSharing.optional(),
    })
    .prefault({}),
  status: z.object({ fairSharing: fairSharingStatus.optional() }).optional(),
});
export type Cohort = z.infer<typeof cohort>;

export const cohorts = kueueKind("Cohort", "cohorts", "Cluster", cohort);

/** The names of the cohorts that a queue is under, from its own up to the root. A cycle is followed once. */
export function cohortNamesAbove({ spec }: ClusterQueue, all: readonly Cohort[]): string[] {
  const above: string[] = [];
  for (let name = spec.cohortName; name && !above.includes(name); ) {
    above.push(name);
    name = all.find(({ metadata }) => metadata.name === name)?.spec.parentName;
  }
  return above;
}

/** Undefined if the queue has no cohort, or the root has no object. */
export function rootCohortOf(queue: ClusterQueue, all: readonly Cohort[]): Cohort | undefined {
  const name = cohortNamesAbove(queue, all).at(-1);
  return all.find(({ metadata }) => metadata.name === name);
}

const localFlavorUsage = z.object({
  name: z.string(),
  resources: z.array(z.object({ name: z.string(), total: quantity.optional() })),
});

const localQueueStatus = z.object({
  conditions: conditions.optional(),
  ...workloadCounts,
  flavorsReservation: z.array(localFlavorUsage).optional(),
  flavorsUsage: z.array(localFlavorUsage).optional(),
  fairSharing: fairSharingStatus
    .extend({
      admissionFairSharingStatus: z.object({ consumedResources: resourceList, lastUpdate: timestamp }).optional(),
    })
    .optional(),
});
export type LocalQueueStatus = z.infer<typeof localQueueStatus>;

const localQueue = z.object({
  metadata,
  spec: z.object({ clusterQueue: z.string().optional(), stopPolicy, fairSharing: fairSharing.optional() }).prefault({}),
  status: localQueueStatus.optional(),
});
export type LocalQueue = z.infer<typeof localQueue>;

export const localQueues = kueueKind("LocalQueue", "localqueues", "Namespaced", localQueue);

const resourceFlavor = z.object({
  metadata,
  spec: z
    .object({
      nodeLabels: stringMap.optional(),
      nodeTaints: z.array(taint).optional(),
      tolerations: z.array(toleration).optional(),
      topologyName: z.string().optional(),
    })
    .prefault({}),
});
export type ResourceFlavor = z.infer<typeof resourceFlavor>;

export const resourceFlavors = kueueKind("ResourceFlavor", "resourceflavors", "Cluster", resourceFlavor);

const topology = z.object({
  metadata,
  spec: z.object({ levels: z.array(z.object({ nodeLabel: z.string() })) }).optional(),
});

export type Topology = z.infer<typeof topology>;

export const topologies = kueueKind("Topology", "topologies", "Cluster", topology);

/** Widest first, each named by its node label. */
export const levelsOf = ({ spec }: Topology): string[] => spec?.levels.map(({ nodeLabel }) => nodeLabel) ?? [];

const workloadPriorityClass = z.object({ metadata, value: z.int(), description: z.string().optional() });
export type WorkloadPriorityClass = z.infer<typeof workloadPriorityClass>;

export const workloadPriorityClasses = kueueKind(
  "WorkloadPriorityClass",
  "workloadpriorityclasses",
  "Cluster",
  workloadPriorityClass,
);

const admissionCheck = z.object({
  metadata,
  spec: z.object({
    controllerName: z.string(),
    parameters: z.object({ apiGroup: z.string(), kind: z.string(), name: z.string() }).optional(),
  }),
  status: z.object({ conditions: conditions.optional() }).optional(),
});
export type AdmissionCheck = z.infer<typeof admissionCheck>;

export const admissionChecks = kueueKind("AdmissionCheck", "admissionchecks", "Cluster", admissionCheck);

const multiKueueConfig = z.object({
  metadata,
  spec: z.object({ clusters: z.array(z.string()), quotaManagement: z.enum(["Manual", "Automated"]).optional() }),
});
export type MultiKueueConfig = z.infer<typeof multiKueueConfig>;

export const clusterSource = z.object({
  kubeConfig: z.object({ location: z.string(), locationType: z.enum(["Secret", "Path"]).default("Secret") }).optional(),
  clusterProfileRef: z.object({ name: z.string() }).optional(),
});

const multiKueueCluster = z.object({
  metadata,
  spec: z.object({ clusterSource: clusterSource.prefault({}) }).prefault({}),
  status: z.object({ conditions: conditions.optional() }).optional(),
});
export type MultiKueueCluster = z.infer<typeof multiKueueCluster>;

export const MAX_LISTED_CLUSTERS = 20;

export const multiKueueConfigs = kueueKind("MultiKueueConfig", "multikueueconfigs", "Cluster", multiKueueConfig);
export const multiKueueClusters = kueueKind("MultiKueueCluster", "multikueueclusters", "Cluster", multiKueueCluster);

const retryStrategy = z.object({
  backoffLimitCount: z.int().default(3),
  backoffBaseSeconds: z.int().default(60),
  backoffMaxSeconds: z.int().default(1800),
});

const selectorUpdate = z.object({ key: z.string(), valueFromProvisioningClassDetail: z.string() });

const spec = z.object({
  provisioningClassName: z.string(),
  parameters: stringMap.optional(),
  managedResources: z.array(z.string()).optional(),
  retryStrategy: retryStrategy.prefault({}),
  podSetUpdates: z.object({ nodeSelector: z.array(selectorUpdate).optional() }).optional(),
  podSetMergePolicy: z.enum(["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"]).optional(),
});

export type ProvisioningSpec = z.infer<typeof spec>;

const provisioningRequestConfig = z.object({ metadata, spec: spec.optional() });
export type ProvisioningRequestConfig = z.infer<typeof provisioningRequestConfig>;

export const provisioningRequestConfigs = kueueKind(
  "ProvisioningRequestConfig",
  "provisioningrequestconfigs",
  "Cluster",
  provisioningRequestConfig,
);

export function isOpenTo({ metadata }: WorkloadPriorityClass, namespace: string | undefined): boolean {
  const names = metadata.annotations?.[OPTION.namespaces]?.split(/[\s,]+/);
  return names?.includes(namespace ?? "") ?? true;
}

/** The jobs that wait in it or hold its quota, as admission last reported them. */
export const reportedJobs = (queue: ClusterQueue | undefined): number =>
  (queue?.status?.pendingWorkloads ?? 0) + (queue?.status?.reservingWorkloads ?? 0);
