import { toMilliseconds } from "../api/duration.ts";
import { MARK, OPTION } from "../api/names.ts";
import { valueAt, withValueAt } from "../jobs/field-path.ts";
import type { Job } from "../jobs/job.ts";
import type { JobObject } from "../jobs/job-kind.ts";
import { jobStatusOf } from "../jobs/kinds/batch-job-status.ts";

// A leased copy's `activeDeadlineSeconds` is kept a little ahead of its age. A worker that no longer hears from
// Berth stops it by itself, before Berth declares that worker lost.

/** Leases are renewed each minute, so a shorter one does not outlast a single missed renewal. */
export const SHORTEST_SAFE_LEASE_SECONDS = 180;

const DEADLINE = ["spec", "activeDeadlineSeconds"];
const DEFAULT_GRACE_SECONDS = 30;

const numberAt = (object: unknown, path: readonly string[]): number | undefined => {
  const value = valueAt(object, path);
  return typeof value === "number" ? value : undefined;
};

/** The option's value in whole seconds. Undefined if it is unset, "never" or zero. */
export const leaseSeconds = (option: string | undefined): number | undefined =>
  Math.ceil((toMilliseconds(option ?? "") ?? 0) / 1000) || undefined;

export function withRunLease<T extends JobObject>(copy: T, seconds: number): T {
  const own = numberAt(copy, DEADLINE);
  const annotations = {
    ...copy.metadata.annotations,
    [OPTION.runLease]: `${seconds}s`,
    [MARK.ownDeadline]: String(own ?? "none"),
  };
  const annotated = withValueAt(copy, ["metadata", "annotations"], annotations);
  const labelled = withValueAt(annotated, ["metadata", "labels", MARK.leased], "true");
  return withValueAt(labelled, DEADLINE, Math.min(own ?? seconds, seconds));
}

function leaseOf({ metadata: { annotations } }: JobObject) {
  const own = annotations?.[MARK.ownDeadline];
  const seconds = leaseSeconds(annotations?.[OPTION.runLease]);
  return own === undefined || !seconds ? undefined : { seconds, ownDeadline: Number(own) || Number.POSITIVE_INFINITY };
}

/** The copy with its lease extended from now, by the worker's clock. Undefined if it has none, or it has run out. */
export function renewed(copy: JobObject, workerNowMs: number): JobObject | undefined {
  const lease = leaseOf(copy);
  const startTime = lease && jobStatusOf(copy).startTime;
  if (!lease || !startTime) return undefined;
  const ageSeconds = Math.floor((workerNowMs - Date.parse(startTime)) / 1000);
  const current = numberAt(copy, DEADLINE) ?? 0;
  const next = Math.min(lease.ownDeadline, ageSeconds + lease.seconds);
  return ageSeconds < current && next > current ? withValueAt(copy, DEADLINE, next) : undefined;
}

/** It was stopped by the lease and not by its own deadline, which is no failure of the job's. */
export function hasLapsed({ object }: Job): boolean {
  const lease = leaseOf(object);
  if (!lease) return false;
  const { conditions, startTime = "" } = jobStatusOf(object);
  const stop = conditions?.find(({ status, reason }) => status === "True" && reason === "DeadlineExceeded");
  if (!stop) return false;
  // A renewal that came just too late may have raised the deadline to the job's own since.
  const ranSeconds = (Date.parse(stop.lastTransitionTime ?? "") - Date.parse(startTime)) / 1000;
  return (numberAt(object, DEADLINE) ?? 0) < lease.ownDeadline || ranSeconds < lease.ownDeadline;
}

/** How long after its last renewal a leased job's pods may still run. */
export function longestOverrunMs(seconds: number, templates: readonly unknown[]): number {
  const graces = templates.map(
    (each) => numberAt(each, ["spec", "terminationGracePeriodSeconds"]) ?? DEFAULT_GRACE_SECONDS,
  );
  return (seconds + Math.max(0, ...graces)) * 1000;
}

export const lacksLeaseLabel = ({ object }: Job): boolean => object.metadata.labels?.[MARK.leased] === undefined;
