import { budgets } from "../../model/api/budget.ts";
import { configMaps, namespaces } from "../../model/api/core.ts";
import { admissionChecks, clusterQueues, cohorts, localQueues, resourceFlavors } from "../../model/api/kueue.ts";
import { type MergePatch, mergePatch } from "../../model/api/merge-patch.ts";
import { isBeingDeleted, type KubeObject, type Resource } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import { managesAllJobsIn, selectorPatch } from "../../model/jobs/managed-namespaces.ts";
import { checkNamesOf } from "../../model/jobs/route.ts";
import type { Catalog } from "../../scheduling/admission/catalog.ts";
import { sampler } from "../../scheduling/admission/past-use.ts";
import { flavorNamesOf } from "../../scheduling/admission/queue-health.ts";
import { clusterQueueStatus, localQueueStatus, tallies } from "../../scheduling/admission/queue-status.ts";
import type { AdmissionState } from "../../scheduling/admission/state.ts";
import { weightedShares } from "../../scheduling/engine/forest.ts";

/** A write to something other than a Workload. */
export type Entry = { readonly resource: Resource; readonly object: KubeObject } & (
  | { readonly status: object }
  | { readonly patch: MergePatch }
);

function statusEntry<T extends KubeObject & { status?: object | undefined }>(
  resource: Resource<T>,
  object: T,
  next: T["status"],
): Entry[] {
  const status = mergePatch(object.status, next);
  return status ? [{ resource, object, status }] : [];
}

/** An object that is in use outlives its deletion, so that the quota held under it stays counted. */
function finalizerEntry(resource: Resource, object: KubeObject, isInUse: boolean): Entry[] {
  const finalizers = object.metadata.finalizers ?? [];
  const others = finalizers.filter((name) => name !== KUEUE.finalizer);
  const isHeld = others.length < finalizers.length;
  if (isBeingDeleted(object) ? !isHeld || isInUse : isHeld) return [];
  return [{ resource, object, patch: { metadata: { finalizers: isHeld ? others : [...others, KUEUE.finalizer] } } }];
}

/** Tells operators what became of the Configuration. */
function controlEntry({ control, read, definitions, parameters }: Catalog): Entry[] {
  const managed = definitions.namespaces.filter((each) =>
    managesAllJobsIn(each, read.configuration, parameters.namespace),
  );
  const patch = mergePatch(control?.data, {
    ...control?.data,
    // Also the parameter of an earlier release's policy, which Git may still be applying.
    managedNamespaces:
      managed
        .map(({ metadata }) => metadata.name)
        .sort()
        .join() || undefined,
    ignoredConfiguration: read.ignored.join(", ") || undefined,
    configurationProblem: read.problem,
  });
  return control && patch ? [{ resource: configMaps, object: control, patch: { data: patch } }] : [];
}

/** Tells the admission policies where every job needs a queue. */
function selectorEntry(catalog: Catalog): Entry[] {
  const own = catalog.namespaces.get(catalog.parameters.namespace);
  const patch = own && selectorPatch(own, catalog.read.configuration);
  return own && patch ? [{ resource: namespaces, object: own, patch }] : [];
}

/** What is out of date on queues, cohorts, flavors and checks. An object appears once: a second write would conflict. */
export function bookkeeping(catalog: Catalog, state: AdmissionState, nowMs: number): Entry[] {
  const { definitions, queues } = catalog;
  const tallyOf = tallies(catalog, state);
  const sampled = sampler(catalog, state.snapshot.holders, nowMs);
  const shares = weightedShares(state.snapshot);
  const heldFlavors = state.snapshot.holders.flatMap(({ usage }) => usage.map(({ flavor }) => flavor));
  const usedFlavors = new Set([...definitions.clusterQueues.flatMap(flavorNamesOf), ...heldFlavors]);
  const usedChecks = new Set(definitions.clusterQueues.flatMap(checkNamesOf));
  return [
    ...queues.values().flatMap((queue) => {
      const tally = tallyOf(queue.object);
      const finalizer = finalizerEntry(clusterQueues, queue.object, tally.reserving > 0);
      const status = clusterQueueStatus(queue, tally, shares.queues.get(queue.name), nowMs);
      return finalizer.length ? finalizer : statusEntry(clusterQueues, queue.object, status);
    }),
    ...definitions.localQueues.flatMap((queue) => {
      const status = localQueueStatus(queue, queues.get(queue.spec.clusterQueue ?? ""), tallyOf(queue), nowMs);
      return statusEntry(localQueues, queue, sampled(queue, status));
    }),
    ...definitions.cohorts.flatMap((cohort) => {
      const weightedShare = shares.cohorts.get(cohort.metadata.name);
      return statusEntry(cohorts, cohort, { fairSharing: weightedShare === undefined ? undefined : { weightedShare } });
    }),
    ...definitions.flavors.flatMap((each) =>
      finalizerEntry(resourceFlavors, each, usedFlavors.has(each.metadata.name)),
    ),
    ...definitions.checks.flatMap((each) => finalizerEntry(admissionChecks, each, usedChecks.has(each.metadata.name))),
    ...state.balances.due().flatMap(([budget, status]) => statusEntry(budgets, budget, status)),
    ...controlEntry(catalog),
    ...selectorEntry(catalog),
  ];
}
