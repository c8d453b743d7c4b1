import type { WorkerCluster } from "../../model/api/berth.ts";
import { conditionOf } from "../../model/api/conditions.ts";
import type { MultiKueueCluster } from "../../model/api/kueue.ts";
import { nanosToAmount, type Quantity, toNanos } from "../../model/api/quantity.ts";
import type { Labels } from "../../model/api/selector.ts";
import type { Catalog } from "../../scheduling/admission/catalog.ts";
import type { Holder } from "../../scheduling/admission/model.ts";
import { atLeastZero } from "../../scheduling/engine/quota.ts";
import { showTaint } from "../../scheduling/placement/room/fit.ts";
import type { Assessment } from "./assessment.ts";
import { addTo, byName, byText, type Figure, figure } from "./figure.ts";
import type { ClusterState } from "./states.ts";

export interface CapacityLine {
  readonly resource: string;
  readonly allocatable: Figure;
  /** What the jobs that Berth placed here take. */
  readonly reserved: Figure;
  /** After those, and after the pods that Berth did not start. */
  readonly free: Figure;
}

export interface WorkerReport {
  readonly name: string;
  readonly state: ClusterState;
  readonly reachable: boolean;
  readonly message: string;
  /** When it last came into reach or went out of it. */
  readonly since: string | undefined;
  readonly protocol: "Plain" | "Kueue" | undefined;
  readonly mode: "Hook" | "Poll" | undefined;
  readonly kubernetesVersion: string | undefined;
  /** Undefined, and `capacity` empty, if its nodes cannot be read. */
  readonly nodes: number | undefined;
  /** Set while its nodes or pods do not come back, so that `nodes` and `capacity` are as last known. */
  readonly staleSince: string | undefined;
  readonly jobs: number;
  readonly capacity: readonly CapacityLine[];
  readonly labels: Labels;
  readonly properties: Labels;
  readonly taints: readonly string[];
}

export const lostSinceOf = ({ definitions }: Catalog, cluster: string): string | undefined =>
  definitions.workerClusters.find(({ metadata }) => metadata.name === cluster)?.status?.lostSince;

function capacityOf(worker: WorkerCluster | undefined, holders: readonly Holder[]): CapacityLine[] {
  const [allocatable, free, reserved] = [
    new Map<string, bigint>(),
    new Map<string, bigint>(),
    new Map<string, bigint>(),
  ];
  const add = (totals: Map<string, bigint>, list: Record<string, Quantity>, count: number) => {
    for (const [resource, value] of Object.entries(list))
      addTo(totals, resource, nanosToAmount(resource, toNanos(value) ?? 0n) * BigInt(count));
  };
  for (const shape of worker?.status?.nodeShapes ?? []) {
    add(allocatable, shape.allocatable, shape.count);
    add(free, shape.free, shape.count);
  }
  for (const { podSets, assignment } of holders) {
    for (const { name, count } of assignment) {
      const requested = podSets.find((each) => each.name === name)?.requested;
      for (const [resource, amount] of Object.entries({ ...requested, pods: 1n }))
        addTo(reserved, resource, amount * BigInt(count));
    }
  }
  return [...allocatable]
    .sort(([a], [b]) => byText(a, b))
    .map(([resource, total]) => ({
      resource,
      allocatable: figure(resource, total),
      reserved: figure(resource, reserved.get(resource) ?? 0n),
      free: figure(resource, atLeastZero((free.get(resource) ?? 0n) - (reserved.get(resource) ?? 0n))),
    }));
}

function failedSurvey(worker: WorkerCluster | undefined) {
  const surveyed = worker && conditionOf(worker, "Surveyed");
  return surveyed?.status === "False" ? surveyed : undefined;
}

function healthOf(cluster: MultiKueueCluster, worker: WorkerCluster | undefined): [ClusterState, string] {
  const active = conditionOf(cluster, "Active");
  if (!active) return ["Unknown", "Berth has not contacted it yet."];
  if (active.status !== "True") return ["Unreachable", active.message];
  if (worker?.spec.drain) return ["Draining", "It takes no new jobs, and its jobs are requeued."];
  if (worker?.spec.cordoned) return ["Cordoned", "It takes no new jobs."];
  const stale = failedSurvey(worker);
  if (stale) return ["Ready", `Its room has been stale since ${stale.lastTransitionTime}: ${stale.message}`];
  return ["Ready", (worker && conditionOf(worker, "Hooked")?.message) ?? active.message];
}

export function workerReports({ catalog: { definitions }, situation }: Assessment): WorkerReport[] {
  const holdersOn = Map.groupBy(situation.snapshot.holders, ({ cluster }) => cluster);
  const workers = new Map(definitions.workerClusters.map((each) => [each.metadata.name, each]));
  return definitions.multiKueueClusters
    .map((cluster): WorkerReport => {
      const { name } = cluster.metadata;
      const worker = workers.get(name);
      const holders = holdersOn.get(name) ?? [];
      const [state, message] = healthOf(cluster, worker);
      return {
        name,
        state,
        reachable: state !== "Unreachable" && state !== "Unknown",
        message,
        since: worker?.status?.lostSince ?? conditionOf(cluster, "Active")?.lastTransitionTime,
        protocol: worker?.status?.protocol,
        mode: worker?.status?.mode,
        kubernetesVersion: worker?.status?.kubernetesVersion,
        nodes: worker?.status?.nodeShapes?.reduce((sum, { count }) => sum + count, 0),
        staleSince: failedSurvey(worker)?.lastTransitionTime,
        jobs: holders.length,
        capacity: capacityOf(worker, holders),
        labels: { ...cluster.metadata.labels, ...worker?.metadata.labels },
        properties: worker?.spec.properties ?? {},
        taints: worker?.spec.taints?.map(showTaint) ?? [],
      };
    })
    .sort(byName);
}
