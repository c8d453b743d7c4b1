import { createHash } from "node:crypto";
import * as z from "zod";
import type { JobName } from "../api/events.ts";
import { controllerOf, displayName, groupOf, type KubeObject } from "../api/meta.ts";
import { KUEUE, MARK } from "../api/names.ts";
import type { Workload } from "../api/workload.ts";
import { valueAt, withValueAt } from "./field-path.ts";
import { type JobKind, type JobObject, kindName } from "./job-kind.ts";
import { batchJob } from "./kinds/batch-job.ts";
import { kindNamed, kindOfOwner } from "./kinds.ts";

/** A job with the adapter that reads it. */
export interface Job {
  readonly kind: JobKind;
  readonly object: JobObject;
}

const MAX_NAME_PREFIX = 247;

export const describeJob = ({ kind, object }: Job): string => `${kind.kind} ${displayName(object.metadata)}`;

export const queueNameOf = (job: KubeObject): string | undefined => job.metadata.labels?.[KUEUE.queueName] || undefined;

export const isQueued = (job: KubeObject): boolean =>
  queueNameOf(job) !== undefined || job.metadata.labels?.[MARK.managed] === "true";

export const isSuspended = ({ kind, object }: Job): boolean => valueAt(object, kind.suspend) === true;

export const withSuspend = ({ kind, object }: Job, suspend: boolean): JobObject =>
  withValueAt(object, kind.suspend, suspend);

/** Empty if the kind's own operator runs it. */
export function managedByOf({ kind, object }: Job): string {
  const managedBy = valueAt(object, kind.managedBy);
  return typeof managedBy === "string" && managedBy !== kind.operator ? managedBy : "";
}

/** The job without what ties it to the cluster on which it was created. */
export function withoutLocalFields({ kind, object }: Job): JobObject {
  return (kind.localFields?.(object) ?? []).reduce((rest, path) => withValueAt(rest, path, undefined), object);
}

export const prebuiltWorkloadOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.annotations?.[KUEUE.prebuiltWorkload] || metadata.labels?.[KUEUE.prebuiltWorkload] || undefined;

/** The name that Kueue would give, so that either of the two finds the other's Workloads. */
export function workloadNameFor(kind: JobKind, name: string, uid: string): string {
  const hash = createHash("sha1").update([kind.kind, kind.group, name, uid].join("\n")).digest("hex");
  return `${`${kind.kind.toLowerCase()}-${name}`.slice(0, MAX_NAME_PREFIX)}-${hash.slice(0, 5)}`;
}

export const workloadNameOf = ({ kind, object }: Job): string =>
  prebuiltWorkloadOf(object) ?? workloadNameFor(kind, object.metadata.name, object.metadata.uid);

export const nameOf = ({ kind, object }: Job): JobName => ({ kind: kindName(kind), name: object.metadata.name });

/** Undefined for a bare Workload, and for one whose owner is of a kind that Berth has no adapter for. */
export function jobNameOf(workload: KubeObject): JobName | undefined {
  const owner = controllerOf(workload);
  const kind = kindOfOwner(owner);
  if (owner) return kind && { kind: kindName(kind), name: owner.name };
  const [noted = "", name] = workload.metadata.annotations?.[MARK.job]?.split("/") ?? [];
  return name && kindNamed(noted) ? { kind: noted, name } : undefined;
}

export const owns = ({ object }: Job, workload: Workload): boolean =>
  controllerOf(workload)?.uid === object.metadata.uid;

/** It was made for a job that was then deleted with `--cascade=orphan`. */
export const isOrphaned = (workload: KubeObject): boolean =>
  !controllerOf(workload) && workload.metadata.labels?.[KUEUE.jobUid] !== undefined;

const time = z.string().catch("");
const endTimes = z.object({ endTime: time, conditions: z.array(z.object({ lastTransitionTime: time })).catch([]) });

/** Zero if its status does not say. */
export function endedAtMs({ object }: Job): number {
  const { endTime, conditions } = endTimes.parse(object.status ?? {});
  const times = [endTime, ...conditions.map(({ lastTransitionTime }) => lastTransitionTime)];
  return Math.max(...times.map((each) => Date.parse(each) || 0));
}

/** A Job makes pods and nothing else, so no job is its child. */
export const makesJobs = (kind: JobKind): boolean => kind !== batchJob;

/** The kind of its job, as `Kind.group`. */
export function jobKindOf(workload: Workload): string | undefined {
  const owner = controllerOf(workload);
  return owner && `${owner.kind}.${groupOf(owner.apiVersion)}`;
}
