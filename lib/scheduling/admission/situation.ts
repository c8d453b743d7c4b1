import type { Admission, Workload } from "../../model/api/kueue/workload.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { isFinished } from "../../model/workload/phase.ts";
import { createPlacer, type ExplainingPlacer } from "../placement/placer.ts";
import type { Catalog } from "./catalog.ts";
import { appraise, holderOf } from "./contenders.ts";
import { whyInadmissible } from "./eligibility.ts";
import type { Candidate, Holder, Snapshot } from "./model.ts";

export interface Inadmissible {
  readonly workload: Workload;
  readonly message: string;
}

/** The manager as the engine sees it. */
export interface Situation {
  readonly snapshot: Snapshot;
  readonly placer: ExplainingPlacer;
  /** Active Workloads that cannot compete for quota, each with the reason. */
  readonly inadmissible: readonly Inadmissible[];
}

const BOTH_STRATEGIES = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"] as const;

function snapshotOf(catalog: Catalog, candidates: readonly Candidate[], holders: readonly Holder[]): Snapshot {
  const { fairSharing } = catalog.read.configuration;
  return {
    flavors: catalog.flavors,
    cohorts: catalog.definitions.cohorts,
    queues: catalog.definitions.clusterQueues,
    inactiveQueues: new Set(catalog.queues.values().flatMap(({ name, health }) => (health.holds ? [] : [name]))),
    candidates,
    holders,
    fairSharing: {
      enabled: fairSharing?.enable ?? catalog.parameters.fairSharing,
      strategies: fairSharing?.preemptionStrategies?.length ? fairSharing.preemptionStrategies : BOTH_STRATEGIES,
    },
  };
}

function placerFor(catalog: Catalog, holders: readonly Holder[], nowMs: number): ExplainingPlacer {
  const { multiKueueClusters, workerClusters, policies, profiles, clusterQueues } = catalog.definitions;
  const workers = new Map(workerClusters.map((each) => [each.metadata.name, each]));
  return createPlacer({
    nowMs,
    clusters: multiKueueClusters.map((cluster) => ({ cluster, worker: workers.get(cluster.metadata.name) })),
    policies,
    profiles,
    flavors: catalog.flavors,
    holders,
    queues: new Map(clusterQueues.map((each) => [each.metadata.name, each])),
    clustersOf: (queue) => catalog.queues.get(queue)?.dispatch?.clusters,
    localQueueOf: (workload) => catalog.localQueueOf(workload),
  });
}

/** `unsettled` gives, by UID, admissions that were intended and may yet land. They count as held. */
export function situationOf(
  catalog: Catalog,
  workloads: Iterable<Workload>,
  nowMs: number,
  unsettled: ReadonlyMap<string, Admission> = new Map(),
): Situation {
  const candidates: Candidate[] = [];
  const holders: Holder[] = [];
  const inadmissible: Inadmissible[] = [];
  for (const workload of workloads) {
    if (isFinished(workload)) continue;
    const admission = workload.status?.admission ?? unsettled.get(workload.metadata.uid);
    if (admission) holders.push(holderOf(workload, admission, catalog));
    if (admission || !workload.spec.active || isBeingDeleted(workload)) continue;
    const queue = catalog.queueOf(workload);
    const why = whyInadmissible(workload, queue, catalog);
    const appraisal = why === undefined && queue ? appraise(workload, queue.name, catalog) : { problem: why ?? "" };
    if ("problem" in appraisal) inadmissible.push({ workload, message: appraisal.problem });
    else candidates.push(appraisal);
  }
  return {
    snapshot: snapshotOf(catalog, candidates, holders),
    placer: placerFor(catalog, holders, nowMs),
    inadmissible,
  };
}
