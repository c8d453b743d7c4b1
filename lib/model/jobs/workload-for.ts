import { priorityClasses } from "../api/core.ts";
import { workloadPriorityClasses } from "../api/kueue.ts";
import { apiVersionOf, type ResourceType } from "../api/meta.ts";
import { KUEUE, MARK, OPTION } from "../api/names.ts";
import { wasStarted } from "../api/pod.ts";
import type { PodSet, Workload, WorkloadSpec } from "../api/workload.ts";
import { askSameTopology } from "../topology/request.ts";
import { holdsQuota, isIn, targetCluster } from "../workload/phase.ts";
import { type Job, managedByOf, prebuiltWorkloadOf, queueNameOf, workloadNameOf } from "./job.ts";
import { kindName } from "./job-kind.ts";
import { describes, podSetsOf, templatesOf } from "./pod-sets.ts";

const JOB_OPTIONS: readonly string[] = [
  OPTION.placementPolicy,
  OPTION.clusters,
  OPTION.movable,
  OPTION.workerLostTimeout,
  OPTION.startTimeout,
  OPTION.partialStartTimeout,
  OPTION.runLease,
];

/** The Workload as the job's own: controlled by it, and kept until its pods are gone. */
export function ownedBy({ kind, object: { metadata } }: Job, workload: Workload): Workload {
  const { labels, finalizers = [], ownerReferences = [] } = workload.metadata;
  const owner = { apiVersion: apiVersionOf(kind), kind: kind.kind, name: metadata.name, uid: metadata.uid };
  return {
    ...workload,
    metadata: {
      ...workload.metadata,
      labels: { ...labels, [KUEUE.jobUid]: metadata.uid },
      finalizers: [...new Set([...finalizers, KUEUE.finalizer])],
      ownerReferences: [...ownerReferences, { ...owner, controller: true, blockOwnerDeletion: true }],
    },
  };
}

/** A template that was started has what admission added to it, and a prebuilt Workload speaks for itself. */
const hasSameTopology = (job: Job, workload: Workload, podSets: readonly PodSet[]): boolean =>
  askSameTopology(workload.spec.podSets, podSets) ||
  templatesOf(job).some(wasStarted) ||
  prebuiltWorkloadOf(job.object) !== undefined;

/** The Workload with what the job says now. Its queue, pods and time limit are frozen while it holds quota. */
export function inStepWith(job: Job, workload: Workload): Workload {
  const { labels, annotations = {} } = job.object.metadata;
  const others = Object.entries(workload.metadata.annotations ?? {}).filter(([key]) => !JOB_OPTIONS.includes(key));
  const options = Object.entries(annotations).filter(([key]) => JOB_OPTIONS.includes(key));
  const metadata = {
    ...workload.metadata,
    annotations: {
      ...Object.fromEntries([...others, ...options]),
      [MARK.job]: `${kindName(job.kind)}/${job.object.metadata.name}`,
      [MARK.managedBy]: managedByOf(job),
    },
  };
  if (holdsQuota(workload)) return { ...workload, metadata };
  const podSets = podSetsOf(job);
  const spec = {
    ...workload.spec,
    podSets: describes(workload, podSets) && hasSameTopology(job, workload, podSets) ? workload.spec.podSets : podSets,
    queueName: queueNameOf(job.object),
    maximumExecutionTimeSeconds: Number(labels?.[KUEUE.maxExecutionSeconds]) || undefined,
  };
  return { ...workload, metadata, spec };
}

export function newWorkloadFor(job: Job, nowMs: number): Workload {
  const metadata = {
    name: workloadNameOf(job),
    namespace: job.object.metadata.namespace,
    uid: "",
    resourceVersion: "",
    annotations: { [MARK.queuedAt]: new Date(nowMs).toISOString() },
  };
  return inStepWith(job, ownedBy(job, { metadata, spec: { podSets: [], active: true } }));
}

/** Whether the quota that the Workload holds is still for this job, in the queue and the place that it names. */
export function stillFits(job: Job, workload: Workload): boolean {
  if (targetCluster(workload) && managedByOf(job) !== KUEUE.multiKueue) return false;
  const podSets = podSetsOf(job);
  // Kueue and earlier releases ignore an edit of the annotations, so a job that runs may differ from its Workload in them.
  if (isIn(workload, "Reserved") && !hasSameTopology(job, workload, podSets)) return false;
  return describes(workload, podSets) && (workload.spec.queueName || undefined) === queueNameOf(job.object);
}

/** The priority of a Workload whose priority class does not exist. It waits for the class. */
export const UNRESOLVED_PRIORITY = -(2 ** 31);

type ClassReference = NonNullable<WorkloadSpec["priorityClassRef"]>;

export const classReference = ({ group, kind }: ResourceType, name: string): ClassReference => ({ group, kind, name });

export function priorityClassOf(job: Job): ClassReference | undefined {
  const label = job.object.metadata.labels?.[KUEUE.priorityClass];
  if (label) return classReference(workloadPriorityClasses, label);
  const onPods = templatesOf(job).find(({ spec }) => spec.priorityClassName)?.spec.priorityClassName;
  return onPods ? classReference(priorityClasses, onPods) : undefined;
}

/** While quota is held, only a change from one WorkloadPriorityClass to another is possible. */
export function hasOutdatedPriority(job: Job, workload: Workload): boolean {
  const [named, stored] = [priorityClassOf(job), workload.spec.priorityClassRef];
  if (!named) return false;
  if (holdsQuota(workload) && (named.group !== KUEUE.group || stored?.group !== KUEUE.group)) return false;
  return named.name !== stored?.name || named.kind !== stored.kind || workload.spec.priority === UNRESOLVED_PRIORITY;
}
