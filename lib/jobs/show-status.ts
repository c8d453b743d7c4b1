import { conditionOf } from "../api/conditions.ts";
import type { Workload } from "../api/kueue/workload.ts";
import { toTimestamp } from "../api/meta.ts";
import { KUEUE, MARK } from "../api/names.ts";
import type { KubeClient } from "../kube/client.ts";
import { isRefusal } from "../kube/errors.ts";
import { recordEvent } from "../kube/record-event.ts";
import { log } from "../runtime/log.ts";
import { describeJob, type Job, managedByOf } from "./job.ts";
import type { JobObject, Outcome } from "./job-kind.ts";
import { saveJobStatus } from "./stop-job.ts";

// The manager may refuse a status that a worker wrote: by its version, a CRD's schema or an admission policy.
// That neither holds the job's quota nor keeps the job from ending.

/** False if the manager refuses it, which an Event on the job then explains. */
export async function showStatus(manager: KubeClient, job: Job, status: JobObject["status"]): Promise<boolean> {
  try {
    await saveJobStatus(manager, job, status);
    return true;
  } catch (error) {
    if (!isRefusal(error, 400, 403, 413, 422)) throw error;
    const message = error.explanation;
    log.warn("The manager refused a job's status", { job: describeJob(job), reason: message });
    await recordEvent(manager, job.kind, job.object, { reason: "StatusRefused", message, warning: true });
    return false;
  }
}

/** Ends the job with nothing of its copy's status but the outcome. */
export async function showOutcome(manager: KubeClient, job: Job, outcome: Outcome): Promise<void> {
  const status = job.kind.endedStatus?.(job.object, outcome, toTimestamp(Date.now()));
  if (status) await showStatus(manager, job, status);
}

/** It has run on a worker and shows no outcome, which Berth could write. */
export const awaitsOutcome = (job: Job): boolean =>
  job.kind.endedStatus !== undefined &&
  job.object.metadata.labels?.[MARK.cluster] !== undefined &&
  managedByOf(job) === KUEUE.multiKueue &&
  !job.kind.outcome(job.object);

/** Undefined unless the Workload has finished because its job ended. */
export function recordedOutcome(workload: Workload): Outcome | undefined {
  const { reason, message = "" } = conditionOf(workload, "Finished") ?? {};
  return reason === "Succeeded" || reason === "Failed" ? { succeeded: reason === "Succeeded", message } : undefined;
}
