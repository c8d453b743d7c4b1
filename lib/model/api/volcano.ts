import * as z from "zod";
import { conditions } from "./conditions.ts";
import { apiGroup, objectMeta as metadata } from "./meta.ts";
import { resourceList } from "./quantity.ts";

/** Names that Volcano defined, which Berth reads with the same meaning. */
export const VOLCANO = {
  /** Annotation on a job or its pod template. */
  queueName: "scheduling.volcano.sh/queue-name",
  hierarchy: "volcano.sh/hierarchy",
  hierarchyWeights: "volcano.sh/hierarchy-weights",
} as const;

export const ROOT_QUEUE = "root";
export const DEFAULT_QUEUE = "default";

/** Annotation on a Queue CRD that Berth did not install: "true" has Berth serve its Queues all the same. */
export const SERVE_ANNOTATION = "berth.dev/serve";

/** Annotation on a projected ClusterQueue that takes no new jobs: the refusal to give them. */
export const CLOSED_ANNOTATION = "berth.dev/volcano-closed";

const IGNORED = "Stored, but Berth does not act on it.";

const nodeGroups = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z.array(z.string()).optional(),
  preferredDuringSchedulingIgnoredDuringExecution: z.array(z.string()).optional(),
});

const extendCluster = z.object({
  name: z.string().optional(),
  weight: z.int32().optional(),
  capacity: resourceList.optional(),
});

// `state` and `reclaimable` have no default here: the mutating webhook sets them.
const queueSpec = z.object({
  state: z.enum(["Open", "Closed"]).optional().describe("Closed refuses new jobs, and lets the others finish."),
  weight: z.int32().min(1).max(65535).default(1).describe("Its share of what is left once `deserved` is served."),
  capability: resourceList.optional().describe("The most that it may use. On `root`, the size of the pool."),
  deserved: resourceList.optional().describe("What it lends while idle, and takes back when it has jobs."),
  guarantee: z.object({ resource: resourceList.optional() }).optional().describe("What it never lends."),
  reclaimable: z.boolean().optional().describe("False shields its jobs from other queues."),
  priority: z.int32().min(0).optional().describe("The jobs of a queue with a higher one are admitted first."),
  parent: z.string().optional().describe("The Queue above it. Unset means `root`."),
  dequeueStrategy: z
    .enum(["fifo", "traverse"])
    .default("traverse")
    .describe("With `fifo`, a job that does not fit blocks those behind it."),
  type: z.string().optional().describe(IGNORED),
  extendClusters: z.array(extendCluster).optional().describe(IGNORED),
  affinity: z
    .object({ nodeGroupAffinity: nodeGroups.optional(), nodeGroupAntiAffinity: nodeGroups.optional() })
    .optional()
    .describe(IGNORED),
});

const queueStatus = z.object({
  state: z.enum(["Open", "Closing", "Closed", "Unknown"]).optional(),
  pending: z.int32().optional().describe("Jobs that wait for quota."),
  inqueue: z.int32().optional().describe("Jobs that hold quota and have not started."),
  running: z.int32().optional().describe("Jobs that have started."),
  completed: z.int32().optional().describe("Finished jobs whose Workload is still stored."),
  unknown: z.int32().optional().describe("Berth leaves it unset."),
  allocated: resourceList.optional().describe("The quota that its jobs hold."),
  reservation: z
    .object({ nodes: z.array(z.string()).optional(), resource: resourceList.optional() })
    .optional()
    .describe("Berth leaves it unset."),
  conditions: conditions.optional().describe("`Ready` and `QuotaGranted`."),
});
export type QueueStatus = z.infer<typeof queueStatus>;

const queue = z.object({ metadata, spec: queueSpec.prefault({}), status: queueStatus.optional() });
export type Queue = z.infer<typeof queue>;

export const volcanoQueues = apiGroup("scheduling.volcano.sh", "v1beta1")("Queue", "queues", "Cluster", queue);

/** What its CRD needs besides the schema. It has a status subresource. */
export const volcanoCrdOptions = {
  shortNames: ["q", "queue-v1beta1"],
  columns: [
    { name: "Parent", type: "string", jsonPath: ".spec.parent" },
    { name: "State", type: "string", jsonPath: ".status.state" },
    { name: "Weight", type: "integer", jsonPath: ".spec.weight" },
    { name: "Pending", type: "integer", jsonPath: ".status.pending" },
    { name: "Running", type: "integer", jsonPath: ".status.running" },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ],
} as const;
