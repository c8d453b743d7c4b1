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
