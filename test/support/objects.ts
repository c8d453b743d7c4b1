import * as z from "zod";
import { apiGroup, objectMeta } from "../../lib/model/api/meta.ts";
import { KUEUE } from "../../lib/model/api/names.ts";

/** Keeps every field, so that a test sees what the API server holds and not what Berth reads of it. */
export const jobs = apiGroup("batch", "v1")("Job", "jobs", "Namespaced", z.looseObject({ metadata: objectMeta }));

export interface JobRequest {
  /** A LocalQueue: "main" unless given, and none if null. */
  readonly queue?: string | null;
  /** For each pod: one CPU unless given. */
  readonly requests?: Record<string, string>;
  readonly pods?: number;
  readonly labels?: Record<string, string>;
  readonly annotations?: Record<string, string>;
  readonly podAnnotations?: Record<string, string>;
  readonly env?: readonly { name: string; value: string }[];
  /** Merged into the pods' spec, and into the Job's. */
  readonly podSpec?: object;
  readonly spec?: object;
}

/** A Job that fails with its first pod. */
export function aJob(namespace: string, name: string, request: JobRequest = {}) {
  const { queue = "main", requests = { cpu: "1" }, pods = 1, annotations, env } = request;
  const labels = { ...(queue !== null && { [KUEUE.queueName]: queue }), ...request.labels };
  const containers = [{ name: "main", image: "example.com/task", env, resources: { requests, limits: requests } }];
  const template = {
    metadata: { annotations: request.podAnnotations },
    spec: { restartPolicy: "Never", containers, ...request.podSpec },
  };
  return {
    metadata: { namespace, name, labels, annotations },
    spec: { parallelism: pods, completions: pods, backoffLimit: 0, template, ...request.spec },
  };
}

/** A ClusterQueue's `resourceGroups` with one flavor. */
export function quotaIn(flavor: string, quota: Record<string, string>) {
  const resources = Object.entries(quota).map(([name, nominalQuota]) => ({ name, nominalQuota }));
  return [{ coveredResources: Object.keys(quota), flavors: [{ name: flavor, resources }] }];
}
