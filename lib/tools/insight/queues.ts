import { conditionOf, holds } from "../../model/api/conditions.ts";
import type { LocalQueue } from "../../model/api/kueue.ts";
import { displayName } from "../../model/api/meta.ts";
import type { Labels } from "../../model/api/selector.ts";
import type { QueueEntry } from "../../scheduling/admission/catalog.ts";
import type { Holder } from "../../scheduling/admission/model.ts";
import { tallies } from "../../scheduling/admission/queue-status.ts";
import { buildForest, weightedShares } from "../../scheduling/engine/forest.ts";
import { accountKey, accountOf, atLeastZero, available } from "../../scheduling/engine/quota.ts";
import type { TreeNode } from "../../scheduling/engine/tree.ts";
import type { Assessment } from "./assessment.ts";
import { addTo, byName, type Figure, figure } from "./figure.ts";

/** One resource in one flavor. For a cohort, `nominal`, `reserved` and `admitted` cover all that is under it. */
export interface QuotaLine {
  readonly flavor: string;
  readonly resource: string;
  readonly nominal: Figure;
  readonly reserved: Figure;
  /** The part of `reserved` whose jobs have passed every check. */
  readonly admitted: Figure;
  /** The part of `reserved` that is lent by others. */
  readonly borrowed: Figure;
  /** What a further job could get without preempting, borrowing included. */
  readonly free: Figure;
  readonly borrowingLimit: Figure | undefined;
  readonly lendingLimit: Figure | undefined;
}

interface Sharing {
  readonly name: string;
  readonly quota: readonly QuotaLine[];
  readonly weight: number;
  /** Only in a tree that shares fairly. */
  readonly weightedShare: number | undefined;
}

export interface QueueReport extends Sharing {
  readonly cohort: string | undefined;
  readonly active: boolean;
  /** Those of its Active condition. */
  readonly reason: string;
  readonly message: string;
  readonly strategy: string;
  /** Includes `blocked`. */
  readonly pending: number;
  readonly blocked: number;
  /** Includes `admitted`. */
  readonly reserving: number;
  readonly admitted: number;
  /** Undefined if it runs its jobs on the manager. */
  readonly clusters: readonly string[] | undefined;
  /** As `namespace/name`. */
  readonly localQueues: readonly string[];
  readonly labels: Labels;
}

export interface CohortReport extends Sharing {
  readonly parent: string | undefined;
  readonly cohorts: readonly string[];
  readonly queues: readonly string[];
}

const subtreeOf = (node: TreeNode): TreeNode[] => [node, ...node.children.flatMap(subtreeOf)];

function quotaOf(node: TreeNode, holdersIn: ReadonlyMap<string, readonly Holder[]>): QuotaLine[] {
  const cells = new Map<string, { flavor: string; resource: string }>();
  const [nominal, reserved, admitted] = [
    new Map<string, bigint>(),
    new Map<string, bigint>(),
    new Map<string, bigint>(),
  ];
  for (const { stated, queue } of subtreeOf(node)) {
    for (const [key, quota] of stated.quotas) {
      cells.set(key, quota);
      addTo(nominal, key, quota.nominal);
    }
    for (const { usage, workload } of (queue && holdersIn.get(queue.name)) ?? []) {
      for (const each of usage) {
        const key = accountKey(each.flavor, each.resource);
        // Quota that was taken out of the queue while a job holds it stays in sight.
        cells.set(key, each);
        addTo(reserved, key, each.amount);
        if (holds(workload, "Admitted")) addTo(admitted, key, each.amount);
      }
    }
  }
  return [...cells].map(([key, { flavor, resource }]) => {
    const account = accountOf(node, flavor, resource);
    const show = (amount = 0n) => figure(resource, amount);
    const { borrowingLimit, lendingLimit } = node.stated.quotas.get(key) ?? {};
    return {
      flavor,
      resource,
      nominal: show(nominal.get(key)),
      reserved: show(reserved.get(key)),
      admitted: show(admitted.get(key)),
      borrowed: show(node.parent && atLeastZero(account.used - account.quota)),
      free: show(atLeastZero(available(account))),
      borrowingLimit: borrowingLimit === undefined ? undefined : show(borrowingLimit),
      lendingLimit: lendingLimit === undefined ? undefined : show(lendingLimit),
    };
  });
}

export function quotaReports({ catalog, situation }: Assessment): { queues: QueueReport[]; cohorts: CohortReport[] } {
  const { snapshot } = situation;
  const forest = buildForest(snapshot);
  const shares = weightedShares(snapshot);
  const tallyOf = tallies(catalog, situation);
  const holdersIn = Map.groupBy(snapshot.holders, ({ queue }) => queue);
  const blockedIn = Map.groupBy(situation.inadmissible, ({ workload }) => catalog.queueOf(workload)?.name);
  const localQueuesOf = Map.groupBy(catalog.definitions.localQueues, ({ spec }) => spec.clusterQueue);
  const sharing = (node: TreeNode, share: ReadonlyMap<string, number>): Sharing => ({
    name: node.name,
    quota: quotaOf(node, holdersIn),
    weight: node.stated.weight,
    weightedShare: share.get(node.name),
  });
  const queueReport = ({ name, object, health, dispatch }: QueueEntry, node: TreeNode): QueueReport => {
    const { pending, reserving, admitted } = tallyOf(object);
    return {
      ...sharing(node, shares.queues),
      cohort: node.parent?.name,
      active: health.holds,
      reason: health.reason,
      message: health.message,
      strategy: object.spec.queueingStrategy,
      pending,
      blocked: blockedIn.get(name)?.length ?? 0,
      reserving,
      admitted,
      clusters: dispatch?.clusters,
      localQueues: (localQueuesOf.get(name) ?? []).map(({ metadata }) => displayName(metadata)).sort(),
      labels: object.metadata.labels ?? {},
    };
  };
  const namesOf = (nodes: readonly TreeNode[]) => nodes.map(({ name }) => name).sort();
  const queues = [...catalog.queues.values()].flatMap((entry) => {
    const node = forest.queues.get(entry.name)?.node;
    return node ? [queueReport(entry, node)] : [];
  });
  const cohorts = [...forest.cohorts.values()].map((node) => ({
    ...sharing(node, shares.cohorts),
    parent: node.parent?.name,
    cohorts: namesOf(node.children.filter(({ queue }) => !queue)),
    queues: namesOf(node.children.filter(({ queue }) => queue)),
  }));
  return { queues: queues.sort(byName), cohorts: cohorts.sort(byName) };
}

/** What a namespace's own users can see of a queue. */
export interface LocalQueueReport {
  readonly namespace: string;
  readonly name: string;
  readonly clusterQueue: string | undefined;
  readonly active: boolean;
  readonly reason: string;
  readonly message: string;
  readonly pending: number;
  readonly reserving: number;
  readonly admitted: number;
  readonly reserved: readonly { readonly flavor: string; readonly resource: string; readonly amount: string }[];
}

export function localQueueReport(queue: LocalQueue): LocalQueueReport {
  const { metadata, spec, status } = queue;
  const active = conditionOf(queue, "Active");
  return {
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    clusterQueue: spec.clusterQueue,
    active: active?.status === "True",
    reason: active?.reason ?? "Unknown",
    message: active?.message ?? "Admission has not looked at it yet.",
    pending: status?.pendingWorkloads ?? 0,
    reserving: status?.reservingWorkloads ?? 0,
    admitted: status?.admittedWorkloads ?? 0,
    reserved: (status?.flavorsReservation ?? []).flatMap(({ name: flavor, resources }) =>
      resources.map(({ name, total = 0 }) => ({ flavor, resource: name, amount: String(total) })),
    ),
  };
}
