import * as z from "zod";
import { apiGroup, kubeObject, objectMeta as metadata, stringMap } from "./meta.ts";
import { podSpec, taint, toleration } from "./pod.ts";
import { resourceList } from "./quantity.ts";

const core = apiGroup("", "v1");

const builtInCondition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: z.string().nullish(),
});

const secret = z.object({ metadata, type: z.string().optional(), data: stringMap.optional() });
export type Secret = z.infer<typeof secret>;

const configMap = z.object({ metadata, data: stringMap.optional(), binaryData: stringMap.optional() });
export type ConfigMap = z.infer<typeof configMap>;

const limit = z.object({
  type: z.string(),
  min: resourceList.optional(),
  max: resourceList.optional(),
  default: resourceList.optional(),
  defaultRequest: resourceList.optional(),
});
const limitRange = z.object({ metadata, spec: z.object({ limits: z.array(limit).nullish() }).default({}) });
export type LimitRange = z.infer<typeof limitRange>;

const resourceQuota = z.object({
  metadata,
  spec: z.object({ scopes: z.array(z.string()).optional(), scopeSelector: z.unknown().optional() }).default({}),
  status: z.object({ hard: resourceList.optional(), used: resourceList.optional() }).optional(),
});
export type ResourceQuota = z.infer<typeof resourceQuota>;

const node = z.object({
  metadata,
  spec: z.object({ unschedulable: z.boolean().optional(), taints: z.array(taint).optional() }).default({}),
  status: z
    .object({
      capacity: resourceList.optional(),
      allocatable: resourceList.optional(),
      conditions: z.array(builtInCondition).optional(),
    })
    .optional(),
});
export type Node = z.infer<typeof node>;

const pod = z.object({
  metadata,
  spec: podSpec,
  status: z.looseObject({ phase: z.string().optional(), conditions: z.array(builtInCondition).optional() }).optional(),
});
export type Pod = z.infer<typeof pod>;

export const hasEnded = ({ status }: Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

const lease = z.object({
  metadata,
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.int().optional(),
      renewTime: z.string().optional(),
    })
    .default({}),
});
export type Lease = z.infer<typeof lease>;

const priorityClass = z.object({ metadata, value: z.int(), globalDefault: z.boolean().optional() });
export type PriorityClass = z.infer<typeof priorityClass>;

const runtimeClass = z.object({
  metadata,
  overhead: z.object({ podFixed: resourceList.optional() }).optional(),
  scheduling: z.object({ nodeSelector: stringMap.optional(), tolerations: z.array(toleration).optional() }).optional(),
});
export type RuntimeClass = z.infer<typeof runtimeClass>;

export const namespaces = core("Namespace", "namespaces", "Cluster", kubeObject);
export const secrets = core("Secret", "secrets", "Namespaced", secret);
export const configMaps = core("ConfigMap", "configmaps", "Namespaced", configMap);
export const serviceAccounts = core("ServiceAccount", "serviceaccounts", "Namespaced", kubeObject);
export const volumeClaims = core("PersistentVolumeClaim", "persistentvolumeclaims", "Namespaced", kubeObject);
export const limitRanges = core("LimitRange", "limitranges", "Namespaced", limitRange);
export const resourceQuotas = core("ResourceQuota", "resourcequotas", "Namespaced", resourceQuota);
export const nodes = core("Node", "nodes", "Cluster", node);
export const pods = core("Pod", "pods", "Namespaced", pod);
export const kubeEvents = core("Event", "events", "Namespaced", kubeObject);
export const leases = apiGroup("coordination.k8s.io", "v1")("Lease", "leases", "Namespaced", lease);
export const priorityClasses = apiGroup("scheduling.k8s.io", "v1")(
  "PriorityClass",
  "priorityclasses",
  "Cluster",
  priorityClass,
);
export const runtimeClasses = apiGroup("node.k8s.io", "v1")("RuntimeClass", "runtimeclasses", "Cluster", runtimeClass);
