import {
  admissionChecks,
  type ClusterQueue,
  clusterQueues,
  cohorts,
  multiKueueConfigs,
  resourceFlavors,
} from "../../model/api/kueue.ts";
import type { Resource } from "../../model/api/meta.ts";
import { KUEUE, MARK, OPTION } from "../../model/api/names.ts";
import { CLOSED_ANNOTATION, type Queue, ROOT_QUEUE } from "../../model/api/volcano.ts";
import { projectedName, SHARED_NAME } from "./projected.ts";
import type { Quotas } from "./quotas.ts";
import { missingQueueRefusal, nameOf, parentNameOf, type QueueTree, refusalOf } from "./tree.ts";

/** A Kueue object as it should be. An undefined value is removed, and a key that is not listed is left alone. */
export interface Wanted {
  readonly resource: Resource;
  readonly name: string;
  readonly annotations: Readonly<Record<string, string | undefined>>;
  readonly spec: Readonly<Record<string, unknown>>;
  /** Fields of `spec` that are set on creation only. */
  readonly initial?: Readonly<Record<string, unknown>>;
}

export interface Model {
  readonly tree: QueueTree;
  readonly quotas: Quotas;
  /** With none, jobs run on the manager. */
  readonly workers: readonly string[];
}

const CARRIED_OPTIONS = [
  OPTION.placementPolicy,
  OPTION.workerLostTimeout,
  OPTION.startTimeout,
  OPTION.partialStartTimeout,
];

const checksOf = ({ workers }: Model) => (workers.length ? { admissionChecks: [{ name: SHARED_NAME }] } : undefined);
const shieldOf = ({ spec }: Queue) => (spec.reclaimable === false ? "false" : undefined);

/** What every Queue depends on, in the order of creation. */
export function sharedObjects({ tree, quotas, workers }: Model): Wanted[] {
  const annotations = { [MARK.volcanoQueue]: ROOT_QUEUE };
  const shared = (resource: Resource, spec: Wanted["spec"]) => ({ resource, name: SHARED_NAME, annotations, spec });
  const parameters = { apiGroup: KUEUE.group, kind: multiKueueConfigs.kind, name: SHARED_NAME };
  const dispatch = [
    shared(multiKueueConfigs, { clusters: workers }),
    shared(admissionChecks, { controllerName: KUEUE.multiKueue, parameters }),
  ];
  // Root's own `reclaimable: false` is not carried over: on this Cohort it would shield every job.
  const rootCohort = {
    resource: cohorts,
    name: projectedName(ROOT_QUEUE),
    annotations: { ...annotations, [OPTION.fairSharing]: "true" },
    spec: { parentName: undefined, resourceGroups: quotas.groupsOf(tree.root) },
  };
  return [shared(resourceFlavors, {}), ...(workers.length ? dispatch : []), rootCohort];
}

/** A leaf becomes a ClusterQueue, and any other Queue below `root` a Cohort. */
export function objectOf(model: Model, queue: Queue): Wanted {
  const { tree, quotas } = model;
  const name = projectedName(nameOf(queue));
  const above = projectedName(parentNameOf(queue) ?? ROOT_QUEUE);
  const annotations = { [MARK.volcanoQueue]: nameOf(queue), [OPTION.reclaimable]: shieldOf(queue) };
  const spec = { resourceGroups: quotas.groupsOf(queue), fairSharing: { weight: queue.spec.weight } };
  if (!tree.isLeaf(queue)) return { resource: cohorts, name, annotations, spec: { ...spec, parentName: above } };

  const inherited = <T>(read: (each: Queue) => T | undefined) =>
    [...tree.lineOf(queue), tree.root].map(read).find((value) => value !== undefined);
  const options = CARRIED_OPTIONS.map((key) => [key, inherited(({ metadata }) => metadata.annotations?.[key])]);
  return {
    resource: clusterQueues,
    name,
    annotations: {
      ...annotations,
      ...Object.fromEntries(options),
      [OPTION.queuePriority]: inherited((each) => each.spec.priority)?.toString(),
      [CLOSED_ANNOTATION]: refusalOf(tree, queue),
    },
    spec: {
      ...spec,
      cohortName: above,
      queueingStrategy: queue.spec.dequeueStrategy === "fifo" ? "StrictFIFO" : "BestEffortFIFO",
      admissionChecksStrategy: checksOf(model),
    },
    initial: { namespaceSelector: {}, preemption: { reclaimWithinCohort: "Any" } },
  };
}

/** A ClusterQueue whose Queue was deleted or has got children stays, closed, until its jobs have finished. */
export function leftoverOf(model: Model, clusterQueue: ClusterQueue, source: string): Wanted {
  const queue = model.tree.get(source);
  return {
    resource: clusterQueues,
    name: clusterQueue.metadata.name,
    annotations: { [CLOSED_ANNOTATION]: queue ? refusalOf(model.tree, queue) : missingQueueRefusal(source) },
    spec: {
      cohortName: projectedName(queue ? source : ROOT_QUEUE),
      resourceGroups: model.quotas.groupsOfLeftover(clusterQueue),
      admissionChecksStrategy: checksOf(model),
    },
  };
}
