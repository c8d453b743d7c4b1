import { conditionOf } from "../../model/api/conditions.ts";
import type { Workload } from "../../model/api/kueue/workload.ts";
import { controllerOf } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { matchesSelector } from "../../model/api/selector.ts";
import { kindOfOwner } from "../../model/jobs/kinds.ts";
import { UNRESOLVED_PRIORITY } from "../../model/jobs/workload-for.ts";
import type { Catalog, QueueEntry } from "./catalog.ts";

function whyNoQueue(workload: Workload, catalog: Catalog): string {
  const { metadata, spec } = workload;
  if (!spec.queueName) return `It names no queue. Set the label ${KUEUE.queueName} on its job.`;
  const localQueue = catalog.localQueueOf(workload);
  const name = `LocalQueue ${metadata.namespace}/${spec.queueName}`;
  return localQueue
    ? `ClusterQueue ${localQueue.spec.clusterQueue}, behind ${name}, does not exist.`
    : `${name} does not exist.`;
}

/** `managedBy` cannot be changed, so a job that is set to run in one place cannot use a queue for the other. */
function whyWrongPlace(workload: Workload, { name, dispatch }: QueueEntry): string | undefined {
  const managedBy = workload.metadata.annotations?.[MARK.managedBy];
  const advice = "A job's managedBy cannot be changed: delete the job and submit it again.";
  if (!dispatch) {
    return managedBy === KUEUE.multiKueue
      ? `Its job is set to run on a worker, but ClusterQueue ${name} has no MultiKueue check. ${advice}`
      : undefined;
  }
  if (!kindOfOwner(controllerOf(workload)))
    return `ClusterQueue ${name} sends jobs to workers, and this Workload has no job of a kind that Berth can send.`;
  if (managedBy === undefined || managedBy === KUEUE.multiKueue) return undefined;
  return `ClusterQueue ${name} sends jobs to workers, but its job is set to run ${managedBy ? `under ${managedBy}` : "on this cluster"}. ${advice}`;
}

function whyNotYet(workload: Workload): string | undefined {
  const requeued = conditionOf(workload, "Requeued");
  const requeueAt = workload.status?.requeueState?.requeueAt;
  if (requeueAt) return `It is held back until ${requeueAt}. ${requeued?.message ?? ""}`.trim();
  return requeued?.status === "False" ? `It is not back in its queue. ${requeued.message}` : undefined;
}

/** Why an active Workload without quota cannot compete for it at all. */
export function whyInadmissible(
  workload: Workload,
  queue: QueueEntry | undefined,
  catalog: Catalog,
): string | undefined {
  if (!queue) return whyNoQueue(workload, catalog);
  const { metadata, spec } = workload;
  const stopPolicy = catalog.localQueueOf(workload)?.spec.stopPolicy ?? "None";
  if (stopPolicy !== "None")
    return `LocalQueue ${metadata.namespace}/${spec.queueName} is stopped: its stopPolicy is ${stopPolicy}.`;
  if (!queue.health.holds) return `ClusterQueue ${queue.name} is not active. ${queue.health.message}`;
  const selector = queue.object.spec.namespaceSelector;
  if (!selector)
    return `ClusterQueue ${queue.name} has no namespaceSelector, so it takes no namespace. Set it to {} for all.`;
  if (!matchesSelector(selector, catalog.namespaces.get(metadata.namespace ?? "")?.metadata.labels)) {
    return `Namespace ${metadata.namespace} does not match the namespaceSelector of ClusterQueue ${queue.name}.`;
  }
  if (
    spec.priority === UNRESOLVED_PRIORITY &&
    spec.priorityClassRef &&
    !catalog.priorityClasses.has(spec.priorityClassRef.name)
  ) {
    return `${spec.priorityClassRef.kind} ${spec.priorityClassRef.name} does not exist.`;
  }
  return whyWrongPlace(workload, queue) ?? whyNotYet(workload);
}
