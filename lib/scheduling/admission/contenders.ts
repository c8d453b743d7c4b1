import { conditionOf, heldSinceMs } from "../../model/api/conditions.ts";
import type { Admission, Workload } from "../../model/api/kueue/workload.ts";
import { MARK } from "../../model/api/names.ts";
import { nanosToAmount, toNanos } from "../../model/api/quantity.ts";
import { isLeaving, targetCluster } from "../../model/workload/phase.ts";
import { stored } from "../../model/workload/stored-state.ts";
import { placementShape } from "../placement/shape.ts";
import { demandsOf } from "../requests/requests.ts";
import type { Catalog } from "./catalog.ts";
import type { Assignment, Candidate, Holder, PodSetDemand } from "./model.ts";

// A Workload is replaced when it changes, never edited, so what is derived from it is kept for as long as it is.

interface Derived<T> {
  readonly rulesVersion: string;
  readonly queue: string;
  readonly value: T;
}

export type Appraisal = Candidate | { readonly problem: string };

const candidates = new WeakMap<Workload, Derived<Appraisal>>();
const holders = new WeakMap<Workload, Derived<Holder>>();
const LONGEST_CREATE_MS = 5000;

function remembered<T>(
  known: WeakMap<Workload, Derived<T>>,
  workload: Workload,
  queue: string,
  catalog: Catalog,
  derive: () => T,
): T {
  const entry = known.get(workload);
  if (entry?.queue === queue && entry.rulesVersion === catalog.rulesVersion) return entry.value;
  const value = derive();
  known.set(workload, { queue, rulesVersion: catalog.rulesVersion, value });
  return value;
}

function queuedAtMs(workload: Workload, catalog: Catalog): number {
  const eviction = conditionOf(workload, "Evicted");
  const afterTimeout = catalog.read.configuration.waitForPodsReady.requeuingStrategy.timestamp === "Eviction";
  const losesPlace = eviction?.reason === "AdmissionCheck" || (afterTimeout && eviction?.reason === "PodsReadyTimeout");
  if (eviction?.status === "True" && losesPlace) return Date.parse(eviction.lastTransitionTime);
  const createdAtMs = Date.parse(workload.metadata.creationTimestamp ?? "") || 0;
  const preciseMs = Date.parse(workload.metadata.annotations?.[MARK.queuedAt] ?? "");
  return Math.abs(preciseMs - createdAtMs) < LONGEST_CREATE_MS ? preciseMs : createdAtMs;
}

function contender(workload: Workload, queue: string, catalog: Catalog) {
  const limitRanges = catalog.limitRanges.get(workload.metadata.namespace) ?? [];
  const rules = catalog.read.configuration.resources;
  const { podSets, problem } = demandsOf(workload, { limitRanges, runtimeClasses: catalog.runtimeClasses, rules });
  const { metadata, spec } = workload;
  const common = {
    workload,
    uid: metadata.uid,
    queue,
    priority: spec.priority ?? 0,
    queuedAtMs: queuedAtMs(workload, catalog),
    podSets,
  };
  return { common, problem };
}

const quotaShape = (podSets: readonly PodSetDemand[]): string =>
  podSets.map(({ count, minCount, charged }) => `${count}/${minCount}/${Object.entries(charged)}`).join(";");

export function appraise(workload: Workload, queue: string, catalog: Catalog): Appraisal {
  return remembered(candidates, workload, queue, catalog, () => {
    const { common, problem } = contender(workload, queue, catalog);
    if (problem) return { problem };
    const shape = quotaShape(common.podSets) + placementShape(workload, common.podSets);
    return { ...common, shape, preempting: stored.preempting.read(workload) ?? false };
  });
}

/** What the admission granted, less the share of the pods that will not be needed again. */
function heldBy({ spec, status }: Workload, admission: Admission): Assignment {
  return admission.podSetAssignments.map(({ name, flavors = {}, resourceUsage = {}, count }) => {
    const asked = spec.podSets.find((each) => each.name === name)?.count ?? count ?? 1;
    const granted = count ?? asked;
    const needed = Math.max(0, asked - (status?.reclaimablePods?.find((each) => each.name === name)?.count ?? 0));
    const scaled = (amount: bigint) =>
      needed < granted ? (amount * BigInt(needed) + BigInt(granted - 1)) / BigInt(granted) : amount;
    const usage = Object.entries(resourceUsage).map(([resource, value]): [string, bigint] => {
      const amount = nanosToAmount(resource, toNanos(value) ?? 0n);
      return [resource, scaled(amount > 0n ? amount : 0n)];
    });
    return { name, count: Math.min(needed, granted), flavors, usage: Object.fromEntries(usage) };
  });
}

export function holderOf(workload: Workload, admission: Admission, catalog: Catalog): Holder {
  return remembered(holders, workload, admission.clusterQueue, catalog, () => {
    const assignment = heldBy(workload, admission);
    const usage = assignment.flatMap(({ flavors, usage }) =>
      Object.entries(usage).map(([resource, amount]) => ({ flavor: flavors[resource] ?? "", resource, amount })),
    );
    return {
      ...contender(workload, admission.clusterQueue, catalog).common,
      assignment,
      usage,
      reservedAtMs: heldSinceMs(workload, "QuotaReserved") ?? 0,
      evicted: isLeaving(workload),
      cluster: targetCluster(workload),
    };
  });
}
