import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { listUnfinished } from "../../clients/manager/unfinished.ts";
import { listServedQueues, listWorkerNames } from "../../clients/manager/volcano.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { workerClusters } from "../../model/api/berth.ts";
import { nodes } from "../../model/api/core.ts";
import {
  admissionChecks,
  type ClusterQueue,
  clusterQueues,
  cohorts,
  MAX_LISTED_CLUSTERS,
  multiKueueConfigs,
  reportedJobs,
  resourceFlavors,
} from "../../model/api/kueue.ts";
import type { KubeObject, Resource } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { workloadOutlines } from "../../model/api/outline.ts";
import type { Queue } from "../../model/api/volcano.ts";
import { type Census, takeCensus } from "../../scheduling/volcano/census.ts";
import { type Capacity, fleetCapacity, managerCapacity } from "../../scheduling/volcano/pool.ts";
import { projectedName, SHARED_NAME, sourceOf } from "../../scheduling/volcano/projected.ts";
import { nameOf, QueueTree } from "../../scheduling/volcano/tree.ts";

/** The workers that take Volcano jobs, and what they offer. */
async function readFleet({ manager, parameters }: ManagerAccess, nowMs: number) {
  const [names, known] = await all([listWorkerNames(manager), manager.list(workerClusters)]);
  const workers = names.slice(0, MAX_LISTED_CLUSTERS);
  const recordOf = (name: string) => known.items.find(({ metadata }) => metadata.name === name);
  const counted = names.filter((name) => workers.includes(name) || recordOf(name)?.spec.configs?.includes(SHARED_NAME));
  if (!workers.length) return { workers, capacity: managerCapacity((await manager.list(nodes)).items) };
  const { amounts, source } = fleetCapacity({
    workers: counted.map(recordOf),
    lostBeforeMs: nowMs - parameters.workerLostTimeout,
  });
  const leftOut = names.length > counted.length ? `, the first by name of ${names.length}` : "";
  return { workers, capacity: { amounts, source: source + leftOut } };
}

const CHEAP_CENSUS_WORKLOADS = 300;
const REST_PER_WORKLOAD_MS = 10;
const MAX_REST_MS = 45_000;
/** Of 500 each. No decision depends on how many have completed. */
const MAX_FINISHED_PAGES = 4;

export interface Stored {
  readonly resource: Resource;
  readonly object: KubeObject & { readonly spec?: Readonly<Record<string, unknown>> };
}

export interface Observed {
  /** Empty where Berth keeps its hands off. */
  readonly queues: readonly Queue[];
  readonly unreadableQueues: readonly string[];
  readonly clusterQueues: readonly ClusterQueue[];
  /** Every Kueue object that is, or has the name of, a projected one. */
  readonly stored: readonly Stored[];
  /** Those that take Volcano jobs. */
  readonly workers: readonly string[];
  readonly capacity: Capacity;
  /** Undefined while a large one is recent. */
  readonly census: Census | undefined;
  /** The resources that have quota now. */
  readonly covered: readonly string[];
}

/** Whether a queue may just have lost its last job, so that it would turn Closed or its ClusterQueue would go. */
function mayHaveDrained(tree: QueueTree, owned: readonly ClusterQueue[]): boolean {
  const projected = new Map(owned.map((each) => [sourceOf(each) ?? "", each]));
  return [...new Set([...projected.keys(), ...tree.queues.map(nameOf)])].some((name) => {
    const queue = tree.get(name);
    if (reportedJobs(projected.get(name))) return false;
    if (!queue || !tree.isLeaf(queue)) return projected.has(name);
    return tree.closerOf(queue) !== undefined && queue.status?.state !== "Closed";
  });
}

/** Every change of a counter comes here, so the dearer the last list was, the longer the next one can wait. */
async function readCensus(manager: KubeClient, tree: QueueTree, owned: readonly ClusterQueue[]) {
  if (mayHaveDrained(tree, owned)) manager.cache.forget("census");
  let census: Census | undefined;
  const restMs = (count: number) => Math.min((count - CHEAP_CENSUS_WORKLOADS) * REST_PER_WORKLOAD_MS, MAX_REST_MS);
  await manager.cache.get("census", restMs, async () => {
    const [unfinished, finished] = await all([
      listUnfinished(manager),
      manager.list(workloadOutlines, { labelSelector: MARK.finished, maxPages: MAX_FINISHED_PAGES }),
    ]);
    // One that finishes between the two lists may be in both.
    const items = [...new Map([...unfinished, ...finished.items].map((each) => [each.metadata.uid, each])).values()];
    const names = [...tree.queues.map(nameOf).map(projectedName), ...owned.map(({ metadata }) => metadata.name)];
    census = takeCensus(items, new Set(names));
    return items.length;
  });
  return census;
}

/** Undefined if there is neither a Queue nor anything left of one. */
export async function observe(access: ManagerAccess, nowMs: number): Promise<Observed | undefined> {
  const { manager } = access;
  const readShared = async (resource: Resource): Promise<Stored[]> => {
    const object = await manager.get(resource, { name: SHARED_NAME });
    return object ? [{ resource, object }] : [];
  };
  // The flavor is made first and removed last.
  const [listed, flavor] = await all([listServedQueues(manager), readShared(resourceFlavors)]);
  const queues = listed?.items ?? [];
  if (!queues.length && !flavor.some(({ object }) => sourceOf(object))) return undefined;

  const [leaves, branches, check, config] = await all([
    manager.list(clusterQueues),
    manager.list(cohorts),
    readShared(admissionChecks),
    readShared(multiKueueConfigs),
  ]);
  const owned = leaves.items.filter(sourceOf);
  const groups = branches.items.filter(sourceOf).flatMap(({ spec }) => spec.resourceGroups ?? []);
  const covered = groups.flatMap(({ coveredResources }) => coveredResources);
  const [fleet, census] = await all([readFleet(access, nowMs), readCensus(manager, new QueueTree(queues), owned)]);
  const stored = [
    ...[...leaves.items, ...leaves.unreadable].map((object) => ({ resource: clusterQueues, object })),
    ...[...branches.items, ...branches.unreadable].map((object) => ({ resource: cohorts, object })),
    ...check,
    ...config,
    ...flavor,
  ];
  const unreadableQueues = listed?.unreadable.map(({ metadata }) => metadata.name) ?? [];
  return { queues, unreadableQueues, clusterQueues: owned, stored, ...fleet, census, covered };
}
