import type { WorkerCluster } from "../api/berth.ts";
import { asLabelValue, type KubeObject } from "../api/meta.ts";
import { MANAGER, MARK } from "../api/names.ts";
import type { Workload } from "../api/workload.ts";
import type { WaitReason } from "./wait-reason.ts";

// Pods, kinds without `managedBy`, and whatever is made on a worker run where they were made: at their home.

/** A worker, or MANAGER. Undefined for a job that its queue may send anywhere. */
export const homeOf = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[MARK.home];

export const workerHomeOf = (workload: KubeObject): string | undefined =>
  homeOf(workload) === MANAGER ? undefined : homeOf(workload);

/** Selects the Workloads of what was made on a worker. */
export const madeOn = (worker: string): string => `${MARK.home}=${asLabelValue(worker)}`;

export function withHome(workload: Workload, home: string | undefined): Workload {
  if (!home) return workload;
  const { labels, annotations } = workload.metadata;
  const metadata = {
    ...workload.metadata,
    labels: home === MANAGER ? labels : { ...labels, [MARK.home]: asLabelValue(home) },
    annotations: { ...annotations, [MARK.home]: home },
  };
  return { ...workload, metadata };
}

/** A ClusterQueue, with the workers that it sends jobs to if it does. */
interface QueueWorkers {
  readonly queue: string;
  readonly clusters: readonly string[] | undefined;
}

/** The home under the name that it has among the queue's workers. */
export const homeAmong = (home: string, { clusters }: QueueWorkers, workers: readonly WorkerCluster[]) =>
  home === MANAGER
    ? workers.find(({ metadata, spec }) => spec.isManager && clusters?.includes(metadata.name))?.metadata.name
    : clusters?.find((name) => name === home);

/** Why work in this namespace of its home cannot be charged to the queue. */
export function whyNotAtHome(
  home: string,
  namespace: string,
  runs: QueueWorkers,
  workers: readonly WorkerCluster[],
): WaitReason | undefined {
  const { queue, clusters } = runs;
  const isServed = homeAmong(home, runs, workers) !== undefined;
  if (home === MANAGER) return !clusters || isServed ? undefined : { code: "CannotLeaveManager", queue };
  const allowed = workers.find(({ metadata }) => metadata.name === home)?.spec.inPlace;
  if (!allowed?.namespaces.includes(namespace) || !allowed.clusterQueues.includes(queue))
    return { code: "NotAllowedInPlace", queue, cluster: home, namespace };
  return isServed ? undefined : { code: "HomeNotInQueue", queue, cluster: home };
}
