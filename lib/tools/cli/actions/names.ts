import { namespaces } from "../../../model/api/core.ts";
import {
  clusterQueues,
  multiKueueClusters,
  multiKueueConfigs,
  workloadPriorityClasses,
} from "../../../model/api/kueue.ts";
import type { ResourceType } from "../../../model/api/meta.ts";
import { connect } from "../connect.ts";
import { contextNames } from "../kubeconfig.ts";
import type { NamespaceOptions } from "../options.ts";
import { listJobs } from "./find-jobs.ts";

const DEADLINE_MS = 2000;

const LISTED: Readonly<Record<string, ResourceType>> = {
  namespace: namespaces,
  worker: multiKueueClusters,
  workers: multiKueueClusters,
  queues: clusterQueues,
  class: workloadPriorityClasses,
  config: multiKueueConfigs,
};

/** The values that an argument or flag of this name can take. */
export async function listNames(what: string, given: NamespaceOptions): Promise<string[]> {
  if (what.endsWith("context")) return contextNames(given);
  const type = LISTED[what];
  if (!type && what !== "job" && what !== "names") return [];
  const user = connect(given);
  const client = user.client.with({ deadlineMs: DEADLINE_MS });
  if (type) return (await client.listMetadata(type)).map(({ name }) => name);
  return (await listJobs(client, user.namespace)).map(({ object }) => object.metadata.name);
}
