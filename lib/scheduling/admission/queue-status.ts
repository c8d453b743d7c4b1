import { holds, withVerdicts } from "../../model/api/conditions.ts";
import type { ClusterQueue, ClusterQueueStatus, LocalQueue, LocalQueueStatus } from "../../model/api/kueue.ts";
import { formatAmount, nanosToAmount, toNanos } from "../../model/api/quantity.ts";
import type { Workload } from "../../model/api/workload.ts";
import type { Catalog, QueueEntry } from "./catalog.ts";
import type { Usage } from "./model.ts";
import type { QueueHealth } from "./queue-health.ts";
import type { AdmissionState } from "./state.ts";

type Totals = Map<string, bigint>;

export interface Tally {
  pending: number;
  reserving: number;
  admitted: number;
  readonly reserved: Totals;
  readonly used: Totals;
}

const emptyTally = (): Tally => ({ pending: 0, reserving: 0, admitted: 0, reserved: new Map(), used: new Map() });
const cell = (flavor: string, resource: string) => `${flavor} ${resource}`;

function add(totals: Totals, usage: readonly Usage[]): void {
  for (const { flavor, resource, amount } of usage)
    totals.set(cell(flavor, resource), (totals.get(cell(flavor, resource)) ?? 0n) + amount);
}

/** What waits and what is held in each ClusterQueue and each LocalQueue. */
export function tallies(
  catalog: Catalog,
  { snapshot, inadmissible }: AdmissionState,
): (queue: ClusterQueue | LocalQueue) => Tally {
  const byQueue = new Map<object, Tally>();
  const talliesOf = (workload: Workload) =>
    [catalog.queueOf(workload)?.object, catalog.localQueueOf(workload)].flatMap((queue) => {
      if (!queue) return [];
      const tally = byQueue.get(queue) ?? emptyTally();
      byQueue.set(queue, tally);
      return [tally];
    });
  for (const { workload } of [...snapshot.candidates, ...inadmissible])
    for (const tally of talliesOf(workload)) tally.pending++;
  for (const { workload, usage } of snapshot.holders) {
    for (const tally of talliesOf(workload)) {
      tally.reserving++;
      add(tally.reserved, usage);
      // One that is stopping counts for as long as its pods may be there.
      if (!holds(workload, "Admitted")) continue;
      tally.admitted++;
      add(tally.used, usage);
    }
  }
  return (queue) => byQueue.get(queue) ?? emptyTally();
}

function byFlavor(queue: ClusterQueue | undefined, totals: Totals, showsBorrowing: boolean) {
  const flavors = queue?.spec.resourceGroups?.flatMap((group) => group.flavors) ?? [];
  return flavors.map((flavor) => ({
    name: flavor.name,
    resources: flavor.resources.map(({ name, nominalQuota }) => {
      const total = totals.get(cell(flavor.name, name)) ?? 0n;
      const above = queue?.spec.cohortName ? total - nanosToAmount(name, toNanos(nominalQuota) ?? 0n) : 0n;
      return {
        name,
        total: formatAmount(name, total),
        ...(showsBorrowing && { borrowed: formatAmount(name, above > 0n ? above : 0n) }),
      };
    }),
  }));
}

function common({ metadata, status }: ClusterQueue | LocalQueue, health: QueueHealth, tally: Tally, nowMs: number) {
  return {
    conditions: withVerdicts(status?.conditions, [{ type: "Active", ...health }], nowMs, metadata.generation),
    pendingWorkloads: tally.pending,
    reservingWorkloads: tally.reserving,
    admittedWorkloads: tally.admitted,
  };
}

export function clusterQueueStatus(
  { object, health }: QueueEntry,
  tally: Tally,
  weightedShare: number | undefined,
  nowMs: number,
): ClusterQueueStatus {
  return {
    ...common(object, health, tally, nowMs),
    flavorsReservation: byFlavor(object, tally.reserved, true),
    flavorsUsage: byFlavor(object, tally.used, true),
    fairSharing: weightedShare === undefined ? undefined : { weightedShare },
  };
}

function localHealth({ spec }: LocalQueue, queue: QueueEntry | undefined): QueueHealth {
  const inactive = (reason: string, message: string) => ({ holds: false, reason, message });
  if (spec.stopPolicy !== "None") return inactive("Stopped", `Its stopPolicy is ${spec.stopPolicy}.`);
  if (!queue) return inactive("ClusterQueueDoesNotExist", `ClusterQueue ${spec.clusterQueue} does not exist.`);
  if (!queue.health.holds)
    return inactive("ClusterQueueIsInactive", `ClusterQueue ${queue.name} is not active. ${queue.health.message}`);
  return { holds: true, reason: "Ready", message: "It can admit Workloads." };
}

export function localQueueStatus(
  object: LocalQueue,
  queue: QueueEntry | undefined,
  tally: Tally,
  nowMs: number,
): LocalQueueStatus {
  return {
    ...object.status,
    ...common(object, localHealth(object, queue), tally, nowMs),
    flavorsReservation: byFlavor(queue?.object, tally.reserved, false),
    flavorsUsage: byFlavor(queue?.object, tally.used, false),
  };
}
