import { conditionOf } from "../api/conditions.ts";
import { type Workload, workloads } from "../api/kueue/workload.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { KUEUE } from "../api/names.ts";
import { asLabelValue } from "../api/short-name.ts";
import { holdsQuota } from "../api/workload-state.ts";
import { withMissingObjects } from "../dispatch/survey.ts";
import { isRefusal } from "../kube/errors.ts";
import { type Notice, recordEvent } from "../kube/record-event.ts";
import { save } from "../kube/save.ts";
import { all } from "../runtime/parallel.ts";
import { Ration } from "../runtime/ration.ts";
import type { Services } from "../runtime/services.ts";
import { reportProgress } from "../workloads/report-progress.ts";
import { closeWorkload, dispatchDue, saveWorkloadStatus } from "../workloads/store.ts";
import { finished, released, withStatus } from "../workloads/transitions.ts";
import { withValueAt } from "./field-path.ts";
import { isSuspended, type Job, withSuspend } from "./job.ts";
import { endedAtMs, leavingSinceMs, podsAreGone } from "./live-pods.ts";
import type { JobStep } from "./next-step.ts";
import { asAdmitted, Contradiction, readFlavors } from "./pod-additions.ts";
import { hasOutdatedPriority, readPriority } from "./priority.ts";
import { showOutcome } from "./show-status.ts";
import { restore, saveJob, suspendAndFence } from "./stop-job.ts";
import { inStepWith, newWorkloadFor, ownedBy } from "./workload-for.ts";

/** `again` asks for a fresh look, because the step changed what the next one depends on. */
export type After = "done" | "again";

const ADMISSION_DUE = { type: "AdmissionDue" } as const;

/** In a burst, the Event that says least is left out. */
const creationNotices = new Ration(0.5, 20);

const tell = ({ manager }: Services, { kind, object }: Job, notice: Notice) =>
  recordEvent(manager, kind, object, notice);

async function createWorkload(services: Services, job: Job): Promise<After> {
  const draft = newWorkloadFor(job, Date.now());
  const [priority, surveyed] = await all([
    readPriority(services.manager, job),
    withMissingObjects(services, job, draft),
  ]);
  try {
    await services.manager.create(workloads, { ...surveyed, spec: { ...surveyed.spec, ...priority } });
  } catch (error) {
    if (!isRefusal(error, 400, 403, 413, 422)) throw error;
    await tell(services, job, {
      reason: "NotQueued",
      message: `Its Workload was refused: ${error.explanation}`,
      warning: true,
    });
    return "done";
  }
  const message = `Created Workload ${draft.metadata.name}.`;
  await all([
    services.publish([ADMISSION_DUE]),
    creationNotices.spend() && tell(services, job, { reason: "CreatedWorkload", message }),
  ]);
  return "done";
}

async function update(services: Services, job: Job, workload: Workload): Promise<After> {
  const next = inStepWith(job, workload);
  if (workload.status?.reclaimablePods?.length && next.spec.podSets !== workload.spec.podSets) {
    // They were counted for the old size, and admission would take them off the new one.
    await saveWorkloadStatus(services.manager, workload, withStatus(workload, { reclaimablePods: undefined }));
    return "again";
  }
  const priority = hasOutdatedPriority(job, workload) ? await readPriority(services.manager, job) : {};
  const saved = await save(services.manager, workloads, workload, { ...next, spec: { ...next.spec, ...priority } });
  if (saved === workload) return "done";
  const message = `Updated Workload ${workload.metadata.name}.`;
  await all([services.publish([ADMISSION_DUE]), tell(services, job, { reason: "UpdatedWorkload", message })]);
  return "again";
}

async function finish(
  services: Services,
  job: Job,
  workload: Workload,
  end: { reason: string; message: string },
): Promise<After> {
  const saved = await saveWorkloadStatus(services.manager, workload, finished(workload, end, Date.now()));
  const notice = { reason: "FinishedWorkload", message: end.message, warning: end.reason !== "Succeeded" };
  await all([services.publish([ADMISSION_DUE]), closeWorkload(services.manager, saved), tell(services, job, notice)]);
  return "done";
}

async function start(services: Services, job: Job, workload: Workload): Promise<After> {
  try {
    const queues = {
      [KUEUE.localQueueName]: asLabelValue(workload.spec.queueName ?? ""),
      [KUEUE.clusterQueueName]: asLabelValue(workload.status?.admission?.clusterQueue ?? ""),
    };
    const admitted = asAdmitted(job, workload, await readFlavors(services.manager, workload), queues);
    await saveJob(services.manager, job, withValueAt(admitted, job.kind.suspend, false));
  } catch (error) {
    if (error instanceof Contradiction)
      return finish(services, job, workload, { reason: "FailedToStart", message: error.message });
    if (!isRefusal(error, 400, 403, 422)) throw error;
    await tell(services, job, { reason: "FailedToStart", message: error.explanation, warning: true });
    return "done";
  }
  await tell(services, job, {
    reason: "Started",
    message: `Admitted by ClusterQueue ${workload.status?.admission?.clusterQueue}.`,
  });
  return "done";
}

/** The job's own status reports the end of its pods through the change hook, so this does not wait for them. */
async function stop(services: Services, job: Job, workload: Workload): Promise<After> {
  const { manager } = services;
  const suspended = await suspendAndFence(manager, job, workload);
  if (!isSuspended(job)) {
    const why = isBeingDeleted(workload) ? "Its Workload is being deleted." : conditionOf(workload, "Evicted")?.message;
    await tell(services, job, { reason: "Stopped", message: why ?? "" });
  }
  if (holdsQuota(workload)) {
    if (job.kind.isActive(suspended.object)) return "done";
    if (!(await podsAreGone(services, workload, leavingSinceMs(workload)))) return "done";
  }
  await restore(manager, suspended, workload);
  if (isBeingDeleted(workload)) await closeWorkload(manager, workload);
  else await saveWorkloadStatus(manager, workload, released(workload, Date.now()));
  await services.publish([ADMISSION_DUE]);
  return "again";
}

export async function carryOut(services: Services, job: Job, step: JobStep): Promise<After> {
  const { manager } = services;
  switch (step.kind) {
    case "createWorkload":
      return createWorkload(services, job);
    case "update":
      return update(services, job, step.workload);
    case "start":
      return start(services, job, step.workload);
    case "stop":
      return stop(services, job, step.workload);
    case "finish":
      if (!job.kind.endsAfterPods && !(await podsAreGone(services, step.workload, endedAtMs(job)))) return "done";
      return finish(services, job, step.workload, step.end);
    case "suspend":
      await saveJob(manager, job, withSuspend(job, true));
      await tell(services, job, { reason: "Suspended", message: step.why });
      return "again";
    case "adopt":
      await save(manager, workloads, step.workload, ownedBy(job, step.workload));
      return "again";
    case "discard":
      await manager.delete(workloads, step.workload.metadata);
      await tell(services, job, {
        reason: "DeletedWorkload",
        message: `Deleted Workload ${step.workload.metadata.name}. ${step.why}`,
      });
      return "again";
    case "report":
      await tell(services, job, {
        reason: "NotQueued",
        message: `It cannot be queued: ${step.problem}.`,
        warning: true,
      });
      break;
    case "showOutcome":
      await showOutcome(manager, job, step.outcome);
      break;
    case "progress":
      await reportProgress(services, step.workload, job);
      break;
    case "close":
      await closeWorkload(manager, step.workload);
      break;
    case "handToDispatch":
      await services.publish([dispatchDue(step.workload, step.workload.status?.clusterName)]);
      break;
    case "none":
      break;
  }
  return "done";
}
