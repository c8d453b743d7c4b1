import { KUEUE, MARK } from "../api/names.ts";
import { asLabelValue } from "../api/short-name.ts";
import { withValueAt } from "../jobs/field-path.ts";
import { type Job, managedByOf, withSuspend } from "../jobs/job.ts";
import { showOutcome, showStatus } from "../jobs/show-status.ts";
import { saveJob } from "../jobs/stop-job.ts";
import type { KubeClient } from "../kube/client.ts";
import { mergePatch } from "../kube/merge-patch.ts";

const mirroredStatus = (job: Job, copy: Job) => job.kind.mergeStatus?.(job.object, copy.object) ?? copy.object.status;

/** Its `managedBy` keeps the manager from making pods. The label lets each worker's jobs be listed. */
const asRunningOn = (job: Job, cluster: string) =>
  withValueAt(withSuspend(job, false), ["metadata", "labels", MARK.cluster], asLabelValue(cluster));

export function showsCopy(job: Job, copy: Job, cluster: string): boolean {
  return (
    !mergePatch(job.object, asRunningOn(job, cluster)) && !mergePatch(job.object.status, mirroredStatus(job, copy))
  );
}

/** `job` must have been read before `copy`, so that an older status cannot overwrite a newer one. */
export async function mirrorStatus(manager: KubeClient, job: Job, copy: Job, cluster: string): Promise<void> {
  // Without its managedBy, which a custom kind may let go, the job would run on the manager as well.
  if (job.kind.outcome(job.object) || managedByOf(job) !== KUEUE.multiKueue) return;
  const running = await saveJob(manager, job, asRunningOn(job, cluster));
  const isShown = await showStatus(manager, running, mirroredStatus(running, copy));
  const outcome = copy.kind.outcome(copy.object);
  if (outcome && !isShown) await showOutcome(manager, running, outcome);
}
