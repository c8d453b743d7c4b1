import { workerClusters } from "../../../model/api/berth/worker-cluster.ts";
import { clusterQueues } from "../../../model/api/kueue/cluster-queue.ts";
import { localQueues } from "../../../model/api/kueue/local-queue.ts";
import { multiKueueClusters } from "../../../model/api/kueue/multikueue.ts";
import { workloads } from "../../../model/api/kueue/workload.ts";
import { displayName, type ObjectKey } from "../../../model/api/meta.ts";
import type { ResourceType } from "../../../model/api/resource.ts";
import { JOB_KINDS } from "../../../model/jobs/kinds.ts";
import { assess } from "../../insight/assessment.ts";
import { type WorkerReport, workerReports } from "../../insight/clusters.ts";
import { type JobReport, jobReports } from "../../insight/jobs.ts";
import { type LocalQueueReport, localQueueReport } from "../../insight/local-queues.ts";
import { type QueueReport, quotaReports } from "../../insight/queues.ts";
import type { FleetSource } from "../../insight/source.ts";
import { isOver, type JobState } from "../../insight/states.ts";
import type { ConnectOptions } from "../connect.ts";
import { clusterColumns, jobColumns, type Layout, localQueueColumns, queueColumns } from "../output/fleet-tables.ts";
import type { OutputOptions } from "../output/format.ts";
import type { Column } from "../output/table.ts";

export interface GetOptions extends ConnectOptions, OutputOptions {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly selector?: string;
  readonly headers: boolean;
  readonly watch?: boolean;
  readonly finished?: boolean;
  readonly state?: readonly JobState[];
  readonly queue?: string;
  readonly worker?: string;
}

/** One kind of thing that `berth get` lists. */
export interface Listing<Item extends ObjectKey> {
  /** The objects whose labels `--selector` is about. */
  readonly labelled: readonly ResourceType[];
  items(nowMs: number): Item[];
  /** Its names as `kind/name`, in lower case. The first is the one to print. */
  references(item: Item): readonly string[];
  /** Whether the flags let it through. */
  isWanted(item: Item): boolean;
  columns(layout: Layout): Column<Item>[];
}

export const referenceTo = (kind: string, name: string): string => `${kind.toLowerCase()}/${name}`;

export const wantsFinished = (names: readonly string[], { finished, state }: GetOptions): boolean =>
  Boolean(finished || names.length || state?.some(isOver));

export function jobListing(
  source: FleetSource,
  namespace: string | undefined,
  options: GetOptions,
): Listing<JobReport> {
  const { state, queue, worker, finished } = options;
  return {
    labelled: [workloads, ...JOB_KINDS.map((kind) => ({ ...kind, namespaced: true }))],
    items(nowMs) {
      const { catalog, workloads: all } = source;
      const own = all.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
      return jobReports(own, catalog && assess(catalog, all, nowMs));
    },
    references: (job) => [referenceTo(job.kind, job.name), referenceTo(workloads.kind, job.workload)],
    isWanted: (job) =>
      (state ? state.includes(job.state) : finished || !isOver(job.state)) &&
      (!queue || job.queue === queue || job.clusterQueue === queue) &&
      (!worker || job.cluster === worker),
    columns: jobColumns,
  };
}

function assessed({ catalog, workloads: all }: FleetSource, nowMs: number) {
  if (!catalog) throw new Error("That takes the right to list queues, clusters and Workloads across the manager.");
  return assess(catalog, all, nowMs);
}

export const queueListing = (source: FleetSource, namespace: string | undefined): Listing<QueueReport> => ({
  labelled: [clusterQueues],
  items: (nowMs) => quotaReports(assessed(source, nowMs)).queues,
  references: ({ name }) => [referenceTo(clusterQueues.kind, name)],
  isWanted: (queue) => !namespace || queue.localQueues.some((each) => each.startsWith(`${namespace}/`)),
  columns: queueColumns,
});

/** For a user who may not read ClusterQueues. */
export const localQueueListing = (source: FleetSource): Listing<LocalQueueReport> => ({
  labelled: [localQueues],
  items: () => source.localQueues.map(localQueueReport).sort((a, b) => displayName(a).localeCompare(displayName(b))),
  references: ({ name }) => [referenceTo(localQueues.kind, name)],
  isWanted: () => true,
  columns: localQueueColumns,
});

export const clusterListing = (source: FleetSource): Listing<WorkerReport> => ({
  labelled: [multiKueueClusters, workerClusters],
  items: (nowMs) => workerReports(assessed(source, nowMs)),
  references: ({ name }) => [referenceTo(workerClusters.kind, name), referenceTo(multiKueueClusters.kind, name)],
  isWanted: () => true,
  columns: clusterColumns,
});
