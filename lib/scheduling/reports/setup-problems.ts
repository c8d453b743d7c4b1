import type { NodeShape } from "../../model/api/berth.ts";
import type { ResourceFlavor } from "../../model/api/kueue.ts";
import { displayName } from "../../model/api/meta.ts";
import { OPTION } from "../../model/api/names.ts";
import { formatAmount, nanosToAmount, type Quantity, toNanos } from "../../model/api/quantity.ts";
import { periodsOf, type QuotaWindow, windowProblem } from "../../model/api/quota-window.ts";
import { timeRulesOf } from "../../model/api/time-rules.ts";
import type { Catalog, QueueEntry } from "../admission/catalog.ts";
import { abridged } from "./figure.ts";

// What the API server accepts and its author can hardly have meant. `berth plan` and `berth doctor` both report these.

/** Quota above the nodes is a way to keep them full, but not by more than this. */
const MAX_OVERSUBSCRIPTION = 2n;

export interface SetupProblem {
  /** Such as `ClusterQueue research`. */
  readonly object: string;
  readonly message: string;
  readonly fix: string;
}

export interface Setup {
  readonly catalog: Catalog;
  /** Whether the manager has a node to run jobs on. Undefined if that is not known. */
  readonly managerHasNodes: boolean | undefined;
  readonly nowMs: number;
}

const quotasOf = ({ object }: QueueEntry) =>
  (object.spec.resourceGroups ?? []).flatMap(({ flavors }) =>
    flavors.flatMap(({ name: flavor, resources }) =>
      resources.map(({ name, nominalQuota }) => ({ flavor, resource: name, nominalQuota })),
    ),
  );

const amountOf = (resource: string, quantity: Quantity = 0) => nanosToAmount(resource, toNanos(quantity) ?? 0n);

function* queueProblems({ catalog, managerHasNodes }: Setup, queue: QueueEntry): Generator<SetupProblem> {
  const { name, object: own, health, dispatch } = queue;
  const object = `ClusterQueue ${name}`;
  if (!health.holds && !["Stopped", "Terminating"].includes(health.reason))
    yield { object, message: `It admits nothing. ${health.message}`, fix: "Correct that." };
  if (!own.spec.namespaceSelector)
    yield { object, message: "It has no namespaceSelector, so it takes no namespace.", fix: "Set it to {} for all." };
  if (health.holds && !dispatch && managerHasNodes === false && catalog.definitions.multiKueueClusters.length)
    yield {
      object,
      message: "It has no MultiKueue check, so its jobs stay on the manager, which has no node.",
      fix: "Name the workers' AdmissionCheck in spec.admissionChecksStrategy.",
    };
  const time = timeRulesOf(own);
  for (const [key, problem] of time.problems)
    yield { object, message: `${key}: ${problem}.`, fix: "Correct the annotation." };
  if (time.backfills && !time.defaultLimitSeconds)
    yield {
      object,
      message: "It backfills, but a job with no time limit leaves its plans without a date.",
      fix: `Set ${OPTION.defaultTimeLimit}.`,
    };
}

function* windowProblems({ catalog, nowMs }: Setup, window: QuotaWindow): Generator<SetupProblem> {
  const { metadata, spec } = window;
  const [object, problem, queue] = [
    `QuotaWindow ${metadata.name}`,
    windowProblem(window),
    catalog.queues.get(spec.clusterQueue),
  ];
  if (problem) yield { object, message: `It never opens. ${problem}.`, fix: "Correct it." };
  else if (!periodsOf(window, nowMs).length) yield { object, message: "It is over.", fix: "Delete it." };
  if (!queue)
    yield { object, message: `ClusterQueue ${spec.clusterQueue} does not exist.`, fix: "Correct spec.clusterQueue." };
  for (const { flavor, resource } of queue ? spec.extra : [])
    if (queue && !quotasOf(queue).some((each) => each.flavor === flavor && each.resource === resource))
      yield {
        object,
        message: `ClusterQueue ${queue.name} has no quota for ${resource} in flavor ${flavor}, so it adds none.`,
        fix: "List that in the queue, with a nominalQuota of 0 if need be.",
      };
}

/** Undefined if a cluster's nodes are not known, or more may come. */
export function fixedNodes({ definitions }: Catalog, clusters: readonly string[]): NodeShape[] | undefined {
  const workers = clusters.map((name) => definitions.workerClusters.find(({ metadata }) => metadata.name === name));
  const areFixed = workers.every(
    (each) => each?.status?.nodeShapes?.length && !each.spec.autoscaled && !each.status.pools?.length,
  );
  return areFixed && workers.length ? workers.flatMap((each) => each?.status?.nodeShapes ?? []) : undefined;
}

function* flavorProblems({ catalog }: Setup, { metadata, spec }: ResourceFlavor): Generator<SetupProblem> {
  const object = `ResourceFlavor ${metadata.name}`;
  const queues = [...catalog.queues.values()].filter((each) =>
    quotasOf(each).some(({ flavor }) => flavor === metadata.name),
  );
  if (queues.some(({ dispatch, provisioningChecks }) => !dispatch || provisioningChecks.length)) return;
  const clusters = [...new Set(queues.flatMap(({ dispatch }) => dispatch?.clusters ?? []))];
  const wanted = Object.entries(spec.nodeLabels ?? {});
  const nodes = fixedNodes(catalog, clusters)?.filter(({ labels = {}, varyingLabels = [] }) =>
    wanted.every(([key, value]) => labels[key] === value || varyingLabels.includes(key)),
  );
  if (!nodes) return;
  if (!nodes.length) {
    const labels = wanted.map((pair) => pair.join("=")).join();
    yield {
      object,
      message: `No node of ${abridged(clusters)} has ${labels}.`,
      fix: "Correct its nodeLabels, or add such nodes.",
    };
    return;
  }
  const quotas = queues.flatMap(quotasOf).filter(({ flavor }) => flavor === metadata.name);
  for (const [resource, own] of Map.groupBy(quotas, (each) => each.resource)) {
    const quota = own.reduce((sum, { nominalQuota }) => sum + amountOf(resource, nominalQuota), 0n);
    const there = nodes.reduce(
      (sum, { count, allocatable }) => sum + BigInt(count) * amountOf(resource, allocatable[resource]),
      0n,
    );
    // A resource that no node lists may be a device that is claimed, or another's new name. Plenty of the rest means no limit.
    if (!there || !resource.includes("/") || quota <= there * MAX_OVERSUBSCRIPTION) continue;
    yield {
      object,
      message: `Its queues have ${formatAmount(resource, quota)} ${resource} of quota, and its nodes have ${formatAmount(resource, there)}.`,
      fix: "Lower the quotas. Such quota does not share the nodes among the queues.",
    };
  }
}

export function setupProblems(setup: Setup): SetupProblem[] {
  const { queues, definitions } = setup.catalog;
  return [
    ...definitions.localQueues
      .filter(({ spec }) => !queues.has(spec.clusterQueue ?? ""))
      .map(({ metadata, spec }) => ({
        object: `LocalQueue ${displayName(metadata)}`,
        message: `Its ClusterQueue ${spec.clusterQueue} does not exist.`,
        fix: "Create it, or make a LocalQueue that names another.",
      })),
    ...queues.values().flatMap((each) => queueProblems(setup, each)),
    ...definitions.flavors.values().flatMap((each) => flavorProblems(setup, each)),
    ...definitions.windows.values().flatMap((each) => windowProblems(setup, each)),
  ];
}

/** Up to here, every function keeps within half of its memory and time. */
const MAX_UNFINISHED = 10_000;

export function sizeProblems(unfinished: number): SetupProblem[] {
  if (unfinished <= MAX_UNFINISHED) return [];
  const [count, limit] = [unfinished, MAX_UNFINISHED].map((each) => each.toLocaleString("en-US"));
  const message = `${count} jobs wait or run. Beyond ${limit}, \`sweep\` and \`admit\` have little memory and time to spare, and at the parameter maxUnfinishedJobs, long queues refuse new jobs.`;
  const fix = "Give namespaces a ResourceQuota on count/jobs.batch, or use another manager.";
  return [{ object: "Manager", message, fix }];
}
