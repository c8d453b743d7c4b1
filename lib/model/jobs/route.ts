import { toMilliseconds } from "../api/duration.ts";
import type { AdmissionCheck, ClusterQueue, LocalQueue } from "../api/kueue.ts";
import type { KubeObject } from "../api/meta.ts";
import { KUEUE, MARK, OPTION } from "../api/names.ts";
import type { Workload } from "../api/workload.ts";
import { leaseSeconds, longestOverrunMs } from "../copies/run-lease.ts";

/** The queues that a job's queue name leads to. */
export interface Route {
  readonly localQueue: LocalQueue | undefined;
  readonly clusterQueue: ClusterQueue | undefined;
}

export const isQueueName = (name: string): boolean => /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(name);

export const isDispatchCheck = (check: AdmissionCheck): boolean => check.spec.controllerName === KUEUE.multiKueue;

/** Any namespace may use the ClusterQueue behind a Volcano Queue under that ClusterQueue's own name. */
export const needsNoLocalQueue = (queue: ClusterQueue): boolean =>
  queue.metadata.annotations?.[MARK.volcanoQueue] !== undefined;

export const checkNamesOf = (queue: ClusterQueue): string[] =>
  queue.spec.admissionChecksStrategy?.admissionChecks.map(({ name }) => name) ?? [];

/** An annotation from the job's Workload, else from its LocalQueue, else from its ClusterQueue. */
export function optionOf(key: string, workload: KubeObject | undefined, route: Route): string | undefined {
  const places = [workload, route.localQueue, route.clusterQueue];
  return places.map((object) => object?.metadata.annotations?.[key]).find((value) => value !== undefined);
}

/** An option that holds a duration or "never". */
const timeoutMs = (option: string | undefined, fallbackMs: number): number =>
  option === "never" ? Number.POSITIVE_INFINITY : (toMilliseconds(option ?? "") ?? fallbackMs);

export const startTimeoutMs = (workload: Workload, route: Route, defaultMs: number): number =>
  timeoutMs(optionOf(OPTION.startTimeout, workload, route), defaultMs);

/** Long enough for Karpenter to try once more. */
const PARTIAL_START_MS = 5 * 60_000;

export const partialStartTimeoutMs = (workload: Workload, route: Route): number =>
  timeoutMs(optionOf(OPTION.partialStartTimeout, workload, route), PARTIAL_START_MS);

export const runLeaseSeconds = (workload: Workload, route: Route): number | undefined =>
  leaseSeconds(optionOf(OPTION.runLease, workload, route));

/** For a renewal that was under way at the first failed contact, and for the worker's Job controller to act. */
const LEASE_MARGIN_MS = 5000;

/**
 * How long a job waits for a worker that is out of reach. A job may lengthen its queue's wait, but not shorten it:
 * that would hand back quota which its pods still use.
 */
export function lostWorkerTimeoutMs(workload: Workload, route: Route, defaultMs: number): number {
  const ofQueue = timeoutMs(optionOf(OPTION.workerLostTimeout, undefined, route), defaultMs);
  const ofJob = timeoutMs(workload.metadata.annotations?.[OPTION.workerLostTimeout], 0);
  const lease = runLeaseSeconds(workload, route);
  const templates = workload.spec.podSets.map(({ template }) => template);
  return Math.max(ofQueue, ofJob, lease ? longestOverrunMs(lease, templates) + LEASE_MARGIN_MS : 0);
}
