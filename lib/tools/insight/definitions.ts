import { placementPolicies } from "../../model/api/berth/placement-policy.ts";
import { schedulingProfiles } from "../../model/api/berth/scheduling-profile.ts";
import { workerClusters } from "../../model/api/berth/worker-cluster.ts";
import { configMaps, limitRanges, namespaces, runtimeClasses } from "../../model/api/core.ts";
import { admissionChecks } from "../../model/api/kueue/admission-check.ts";
import { clusterQueues } from "../../model/api/kueue/cluster-queue.ts";
import { cohorts } from "../../model/api/kueue/cohort.ts";
import { localQueues } from "../../model/api/kueue/local-queue.ts";
import { multiKueueClusters, multiKueueConfigs } from "../../model/api/kueue/multikueue.ts";
import { resourceFlavors } from "../../model/api/kueue/resource-flavor.ts";
import { workloadPriorityClasses } from "../../model/api/kueue/workload-priority-class.ts";
import type { KubeObject } from "../../model/api/meta.ts";
import type { Resource } from "../../model/api/resource.ts";
import type { Definitions } from "../../scheduling/admission/catalog.ts";

const KINDS: { readonly [K in keyof Definitions]: Resource<Definitions[K][number]> } = {
  clusterQueues,
  localQueues,
  cohorts,
  flavors: resourceFlavors,
  checks: admissionChecks,
  priorityClasses: workloadPriorityClasses,
  multiKueueConfigs,
  multiKueueClusters,
  workerClusters,
  policies: placementPolicies,
  profiles: schedulingProfiles,
  namespaces,
  limitRanges,
  runtimeClasses,
  configMaps,
};

export const DEFINITION_KINDS: readonly Resource[] = Object.values(KINDS);

/** `objectsOf` must give objects that the resource's schema has read. */
export function definitionsFrom(objectsOf: (resource: Resource) => readonly KubeObject[]): Definitions {
  const lists: unknown[][] = Object.entries(KINDS).map(([name, resource]) => [name, objectsOf(resource)]);
  return Object.fromEntries(lists);
}
