import * as z from "zod";
import { conditions } from "./conditions.ts";
import { kueueKind } from "./kueue.ts";
import { objectMeta as metadata, stringMap, timestamp } from "./meta.ts";
import { toleration } from "./pod.ts";
import { resourceList } from "./quantity.ts";

const podSet = z.object({
  name: z.string().default("main"),
  // Read with `podTemplate` where it is needed: a bad template must not hide the quota that its Workload holds.
  template: z.record(z.string(), z.unknown()),
  count: z.int().min(0).default(1),
  minCount: z.int().optional(),
  topologyRequest: z.record(z.string(), z.unknown()).optional(),
});
export type PodSet = z.infer<typeof podSet>;

const workloadSpec = z.object({
  podSets: z.array(podSet),
  queueName: z.string().optional(),
  priorityClassRef: z.object({ group: z.string(), kind: z.string(), name: z.string() }).optional(),
  priority: z.int().optional(),
  active: z.boolean().default(true),
  maximumExecutionTimeSeconds: z.int().optional(),
});
export type WorkloadSpec = z.infer<typeof workloadSpec>;

const podSetAssignment = z.object({
  name: z.string().default("main"),
  flavors: stringMap.optional(),
  resourceUsage: resourceList.optional(),
  count: z.int().optional(),
  // Read with `topologyAssignmentOf`, for the same reason as the template.
  topologyAssignment: z.record(z.string(), z.unknown()).optional(),
});

export const admission = z.object({ clusterQueue: z.string(), podSetAssignments: z.array(podSetAssignment) });
export type Admission = z.infer<typeof admission>;

const podSetUpdate = z.object({
  name: z.string(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  nodeSelector: stringMap.optional(),
  tolerations: z.array(toleration).optional(),
});
export type PodSetUpdate = z.infer<typeof podSetUpdate>;

const checkState = z.object({
  name: z.string(),
  state: z.enum(["Pending", "Ready", "Retry", "Rejected"]),
  lastTransitionTime: timestamp,
  message: z.string(),
  requeueAfterSeconds: z.int().optional(),
  retryCount: z.int().optional(),
  podSetUpdates: z.array(podSetUpdate).optional(),
});
export type CheckState = z.infer<typeof checkState>;

const evictionCount = z.object({ reason: z.string(), underlyingCause: z.string(), count: z.int() });

const workloadStatus = z.object({
  conditions: conditions.optional(),
  admission: admission.optional(),
  admissionChecks: z.array(checkState).optional(),
  requeueState: z.object({ count: z.int().optional(), requeueAt: timestamp.optional() }).optional(),
  reclaimablePods: z.array(z.object({ name: z.string(), count: z.int() })).optional(),
  resourceRequests: z.array(z.object({ name: z.string(), resources: resourceList.optional() })).optional(),
  accumulatedPastExecutionTimeSeconds: z.int().optional(),
  schedulingStats: z.object({ evictions: z.array(evictionCount).optional() }).optional(),
  nominatedClusterNames: z.array(z.string()).optional(),
  clusterName: z.string().optional(),
  unhealthyNodes: z.array(z.object({ name: z.string() })).optional(),
});
export type WorkloadStatus = z.infer<typeof workloadStatus>;

const workload = z.object({ metadata, spec: workloadSpec, status: workloadStatus.optional() });
export type Workload = z.infer<typeof workload>;

export const workloads = kueueKind("Workload", "workloads", "Namespaced", workload);
