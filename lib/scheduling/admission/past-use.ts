import type { Configuration } from "../../model/api/configuration.ts";
import type { ClusterQueue, LocalQueue, LocalQueueStatus } from "../../model/api/kueue.ts";
import { rootCohortOf } from "../../model/api/kueue.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import { OPTION } from "../../model/api/names.ts";
import { type Quantity, toNanos } from "../../model/api/quantity.ts";
import { remembered } from "../../model/memo.ts";
import type { Catalog } from "./catalog.ts";
import type { Candidate, Holder, PastUse } from "./model.ts";

// Kueue's admission fair sharing. A LocalQueue's status holds a moving average of what it has held, and the usage that
// has been added to it since `lastUpdate`, so a sample can be taken at any time by a writer that remembers nothing.

type Rules = NonNullable<Configuration["admissionFairSharing"]>;
/** By resource, at face value: cores and bytes. */
type Amounts = Map<string, number>;

const SECOND_MS = 1000;

const faceValue = (quantity: Quantity | undefined): number => Number(toNanos(quantity ?? 0) ?? 0n) / 1e9;

const add = (sum: Amounts, resource: string, amount: number) => sum.set(resource, (sum.get(resource) ?? 0) + amount);

/** The part of the average that this much time replaces. */
const alphaOf = ({ usageHalfLifeTime }: Rules, elapsedMs: number): number =>
  usageHalfLifeTime ? 1 - 0.5 ** (Math.max(0, elapsedMs) / usageHalfLifeTime) : 1;

export const ordersByUse = ({ spec }: ClusterQueue): boolean =>
  spec.admissionScope?.admissionMode === "UsageBasedAdmissionFairSharing";

const weighsInCohort = ({ definitions }: Catalog, queue: ClusterQueue): boolean =>
  rootCohortOf(queue, definitions.cohorts)?.metadata.annotations?.[OPTION.weighsPastUse] === "true";

function isSampled(catalog: Catalog, { spec }: LocalQueue): boolean {
  const queue = catalog.queues.get(spec.clusterQueue ?? "")?.object;
  return queue !== undefined && (ordersByUse(queue) || weighsInCohort(catalog, queue));
}

const sampledAtMs = ({ status }: LocalQueue): number =>
  Date.parse(status?.fairSharing?.admissionFairSharingStatus?.lastUpdate ?? "") || 0;

/** The entry penalty for this job, added to `sum`. */
function penalise(sum: Amounts, rules: Rules, { podSets }: Candidate | Holder): Amounts {
  const alpha = alphaOf(rules, rules.usageSamplingInterval);
  for (const { count, charged } of podSets)
    for (const [resource, amount] of Object.entries(charged))
      add(sum, resource, (alpha * count * Number(amount)) / (resource === "cpu" ? 1000 : 1));
  return sum;
}

/** The average at `atMs`, with the penalties of those among `own` that reserved since the last sample. */
function consumedBy(queue: LocalQueue, rules: Rules, own: readonly Holder[], atMs: number): Amounts {
  const { flavorsUsage = [], fairSharing } = queue.status ?? {};
  const last = fairSharing?.admissionFairSharingStatus;
  const alpha = last ? alphaOf(rules, atMs - sampledAtMs(queue)) : 0;
  const consumed: Amounts = new Map();
  for (const [resource, amount] of Object.entries(last?.consumedResources ?? {}))
    add(consumed, resource, (1 - alpha) * faceValue(amount));
  for (const { name, total } of flavorsUsage.flatMap(({ resources }) => resources))
    add(consumed, name, alpha * faceValue(total));
  for (const holder of own) if (holder.reservedAtMs >= sampledAtMs(queue)) penalise(consumed, rules, holder);
  return consumed;
}

const byLocalQueue = (catalog: Catalog, holders: readonly Holder[]) =>
  Map.groupBy(holders, ({ workload }) => catalog.localQueueOf(workload));

/** Gives a function that adds a sample to a LocalQueue's next status, if one is due. */
export function sampler(catalog: Catalog, holders: readonly Holder[], nowMs: number) {
  const rules = catalog.read.configuration.admissionFairSharing;
  const held = byLocalQueue(catalog, rules ? holders : []);
  // Reservations are dated to the second, so a sample takes in whole seconds alone.
  const atMs = nowMs - (nowMs % SECOND_MS);
  return (queue: LocalQueue, next: LocalQueueStatus): LocalQueueStatus => {
    if (!rules || !isSampled(catalog, queue)) return { ...next, fairSharing: undefined };
    const entered = held.get(queue)?.filter(({ reservedAtMs }) => reservedAtMs < atMs) ?? [];
    const isDue =
      atMs - sampledAtMs(queue) >= rules.usageSamplingInterval ||
      entered.some(({ reservedAtMs }) => reservedAtMs >= sampledAtMs(queue)) ||
      JSON.stringify(next.flavorsUsage) !== JSON.stringify(queue.status?.flavorsUsage);
    if (!isDue || atMs <= sampledAtMs(queue)) return next;
    const consumed = [...consumedBy(queue, rules, entered, atMs)].map(([name, amount]) => [name, amount.toFixed(6)]);
    const admissionFairSharingStatus = {
      consumedResources: Object.fromEntries(consumed),
      lastUpdate: toTimestamp(atMs),
    };
    return { ...next, fairSharing: { weightedShare: 0, admissionFairSharingStatus } };
  };
}

/** When a penalty that has just arisen can be stored. */
export function nextSampleMs(catalog: Catalog, holders: readonly Holder[], nowMs: number): number {
  const atMs = nowMs - (nowMs % SECOND_MS);
  const hasNew = catalog.read.configuration.admissionFairSharing && holders.some((each) => each.reservedAtMs === atMs);
  return hasNew ? atMs + SECOND_MS : Number.POSITIVE_INFINITY;
}

/** Undefined unless the Configuration turns it on. Each pass starts from what is stored. */
export function pastUseIn(catalog: Catalog, holders: readonly Holder[], nowMs: number): (() => PastUse) | undefined {
  const rules = catalog.read.configuration.admissionFairSharing;
  if (!rules) return undefined;
  const weighed = (amounts: Amounts) =>
    [...amounts].reduce((sum, [resource, amount]) => sum + amount * (rules.resourceWeights[resource] ?? 1), 0);
  const held = byLocalQueue(catalog, holders);
  const stored = catalog.definitions.localQueues
    .filter((queue) => isSampled(catalog, queue))
    .map((queue) => [queue, weighed(consumedBy(queue, rules, held.get(queue) ?? [], nowMs))] as const);
  const perWeight = (use: number, { spec }: LocalQueue | ClusterQueue) => {
    const weight = faceValue(spec.fairSharing?.weight ?? 1);
    return weight ? use / weight : Number.MAX_VALUE;
  };
  return () => {
    const [local, shared] = [new Map<LocalQueue | undefined, number>(stored), new Map<string, number>()];
    for (const [{ spec }, use] of stored) add(shared, spec.clusterQueue ?? "", use);
    const inCohort = new Map<string, boolean>();
    return {
      ordersQueue: ordersByUse,
      ofLocalQueue({ workload }) {
        const queue = catalog.localQueueOf(workload);
        return queue ? perWeight(local.get(queue) ?? 0, queue) : 0;
      },
      ofClusterQueue(name) {
        const queue = catalog.queues.get(name)?.object;
        return queue && remembered(inCohort, name, () => weighsInCohort(catalog, queue))
          ? perWeight(shared.get(name) ?? 0, queue)
          : 0;
      },
      enter(candidate) {
        const [queue, penalty] = [
          catalog.localQueueOf(candidate.workload),
          weighed(penalise(new Map(), rules, candidate)),
        ];
        local.set(queue, (local.get(queue) ?? 0) + penalty);
        add(shared, candidate.queue, penalty);
      },
    };
  };
}
