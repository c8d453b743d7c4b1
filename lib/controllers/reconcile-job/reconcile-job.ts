import { all } from "../../clients/async.ts";
import { ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { awaitCommit, readAfter } from "../../clients/kube/pending-write.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { type After, closeWorkload, commit, isTakenBack, runSteps } from "../../clients/manager/commit.ts";
import {
  isPartOfQueuedJob,
  podsAreGone,
  readAtHome,
  recordOnJob,
  saveJob,
  showOutcome,
  withClaims,
  withRuntime,
} from "../../clients/manager/jobs.ts";
import { readPriority } from "../../clients/manager/queues.ts";
import type { Services } from "../../clients/services.ts";
import { homeClient } from "../../clients/services.ts";
import { atHome } from "../../clients/worker/connect.ts";
import type { Detail } from "../../model/api/events.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { packManifest } from "../../model/history/manifest.ts";
import { withValueAt } from "../../model/jobs/field-path.ts";
import {
  isOrphaned,
  isQueued,
  isSuspended,
  type Job,
  jobNameOf,
  ownerUidOf,
  withSuspend,
  workloadNameFor,
  workloadNameOf,
} from "../../model/jobs/job.ts";
import { kindNamed } from "../../model/jobs/kinds.ts";
import { systemNamespaces } from "../../model/jobs/managed-namespaces.ts";
import { type JobStep, nextJobStep } from "../../model/jobs/next-job-step.ts";
import { hasOutdatedPriority, inStepWith, newWorkloadFor, ownedBy } from "../../model/jobs/workload-for.ts";
import { namesNodes } from "../../model/topology/assignment.ts";
import { dispatchDue } from "../../model/workload/announce.ts";
import { workerHomeOf } from "../../model/workload/home.ts";
import { awaitsWorkers, copyCluster, holdsQuota, isIn, phaseOf } from "../../model/workload/phase.ts";
import { withStatus } from "../../model/workload/stored-state.ts";
import { finished, released, withProgress } from "../../model/workload/transitions.ts";
import { withWorkersAnswers } from "./ask-workers.ts";

// Keeps a job and its Workload in step. Starting and stopping its pods is `dispatch`'s concern.

/** The Workload with what only the clusters can say about its pods. */
const withAnswers = async (services: Services, job: Job, workload: Workload): Promise<Workload> =>
  withWorkersAnswers(services, job, await withClaims(homeClient(services), workload));

async function createWorkload(services: Services, job: Job): Promise<void> {
  const { manager } = services;
  const manifest = packManifest(job, services.parameters.historySpecs);
  const draft = withValueAt(newWorkloadFor(job, services.now()), ["metadata", "annotations", MARK.manifest], manifest);
  const [priority, surveyed] = await all([readPriority(manager, job), withAnswers(services, job, draft)]);
  try {
    await manager.create(workloads, { ...surveyed, spec: { ...surveyed.spec, ...priority } });
  } catch (error) {
    if (!isRefusal(error, 400, 403, 404, 413, 422)) throw error;
    const message = `Its Workload was refused: ${error.explanation}`;
    return recordOnJob(services, job, { reason: "NotQueued", message, warning: true });
  }
  const notice = { reason: "CreatedWorkload", message: `Created Workload ${draft.metadata.name}.` };
  await all([
    services.publish([{ type: "AdmissionDue" }]),
    // In a burst, the Event that says least is left out.
    manager.cache.allows(notice.reason, 0.5, 20) && recordOnJob(services, job, notice),
  ]);
}

async function update(services: Services, job: Job, workload: Workload): Promise<After> {
  const next = inStepWith(job, workload);
  if (workload.status?.reclaimablePods?.length && next.spec.podSets !== workload.spec.podSets) {
    // They were counted for the old size, and admission would take them off the new one.
    await commit(services, workload, withStatus(workload, { reclaimablePods: undefined }));
    return "again";
  }
  const priority = hasOutdatedPriority(job, workload) ? await readPriority(services.manager, job) : {};
  const asked = holdsQuota(next) ? next : await withAnswers(services, job, next);
  if ((await commit(services, workload, { ...asked, spec: { ...next.spec, ...priority } })) === workload) return "done";
  await recordOnJob(services, job, {
    reason: "UpdatedWorkload",
    message: `Updated Workload ${workload.metadata.name}.`,
  });
  return "again";
}

async function write(services: Services, job: Job, step: JobStep): Promise<After> {
  const { manager } = services;
  switch (step.kind) {
    case "update":
      return update(services, job, step.workload);
    case "suspend":
      await saveJob(homeClient(services), job, withSuspend(job, true));
      await recordOnJob(services, job, { reason: "Suspended", message: step.why });
      return "again";
    case "adopt":
      await commit(services, step.workload, ownedBy(job, step.workload));
      return "again";
    case "discard": {
      await manager.delete(workloads, step.workload.metadata);
      const message = `Deleted Workload ${step.workload.metadata.name}. ${step.why}`;
      await recordOnJob(services, job, { reason: "DeletedWorkload", message });
      return "again";
    }
    case "close":
      await closeWorkload(services, step.workload);
      return isBeingDeleted(step.workload) ? "again" : "done";
    case "createWorkload":
      await createWorkload(services, job);
      break;
    case "finish":
      await commit(services, step.workload, finished(step.workload, step.ending, services.now()));
      break;
    case "progress":
      await commit(services, step.workload, withProgress(step.workload, job, services.now()));
      break;
    case "report":
      await recordOnJob(services, job, {
        reason: "NotQueued",
        message: `It cannot be queued: ${step.problem}.`,
        warning: true,
      });
      break;
    case "showOutcome":
      await showOutcome(services, job, step.outcome);
      break;
    case "handToDispatch":
      await services.publish([dispatchDue(step.workload)]);
      break;
    case "none":
      break;
  }
  return "done";
}

async function stepFor(services: Services, job: Job, isEdited: boolean): Promise<After> {
  const { namespace = "" } = job.object.metadata;
  const workload = await services.manager.get(workloads, { namespace, name: workloadNameOf(job) });
  const client = homeClient(services);
  if (!workload && (await isPartOfQueuedJob(client, namespace, job.object))) return "done";
  // Whatever its user has put there, what is charged is what the runtime says.
  if (job.kind.runtime && isSuspended(job) && isQueued(job.object) && !(workload && holdsQuota(workload))) {
    const noted = await saveJob(client, job, await withRuntime(client, job, namespace));
    if (noted.object !== job.object) return "again";
  }
  const step = nextJobStep(job, workload);
  if (step.kind === "suspend" && job.home && (await isTakenBack(services, workload))) return "again";
  // An edit that leaves the Workload as it is, such as a pod's annotation, can still change what a worker makes of it.
  if (
    step.kind === "none" &&
    workload &&
    (awaitsWorkers(workload) || (isEdited && isIn(workload, "Blocked", "Pending", "Stopped")))
  )
    await commit(services, workload, await withAnswers(services, job, workload));
  // Any change of a pinned job may stand for a new pod, which waits for its place.
  if (
    step.kind === "none" &&
    workload &&
    isIn(workload, "Starting", "Running") &&
    namesNodes(workload.status?.admission)
  )
    return write(services, job, { kind: "handToDispatch", workload });
  return write(services, job, step);
}

async function hasLostItsJob(services: Services, workload: Workload): Promise<boolean> {
  const [uid, { kind: named = "", name = "" } = {}] = [ownerUidOf(workload), jobNameOf(workload)];
  const kind = kindNamed(named);
  if (workerHomeOf(workload) !== services.home?.name) return false;
  if (!uid || !kind) return isOrphaned(workload);
  const job = await homeClient(services).getMetadata(kind, { namespace: workload.metadata.namespace, name });
  return job?.uid !== uid || (services.home !== undefined && !job.labels?.[MARK.manager]);
}

/** Deletes a Workload whose job is gone, without waiting for Kubernetes' collector. Its quota goes with its pods. */
async function retire(services: Services, read: Workload, deletedBy: string | undefined): Promise<void> {
  const { manager } = services;
  if (deletedBy && !isIn(read, "Finished") && !read.metadata.annotations?.[MARK.cancelledBy]) {
    const patch = { metadata: { annotations: { [MARK.cancelledBy]: deletedBy } } };
    const noted = await ignoring([404], manager.patch(workloads, { ...read.metadata, resourceVersion: "" }, patch));
    return noted && retire(services, noted, undefined);
  }
  if (!isBeingDeleted(read)) await manager.delete(workloads, { ...read.metadata, resourceVersion: "" });
  // Admission may have reserved for it since it was read. It reserves for none that is being deleted.
  const workload = isBeingDeleted(read) ? read : await manager.get(workloads, read.metadata);
  // A deletion carries no field manager, so the change hook has told `dispatch` of a finished Workload's.
  if (!workload && read.metadata.labels?.[MARK.finished] !== undefined) return;
  if (copyCluster(workload ?? read)) return services.publish([dispatchDue(workload ?? read)]);
  if (!workload) return;
  const phase = phaseOf(workload);
  if (phase.name !== "Stopping") await closeWorkload(services, workload);
  else if (await podsAreGone(services, homeClient(services), workload, phase.cause.sinceMs))
    await commit(services, workload, released(workload, services.now()));
}

export async function reconcileJob(services: Services, detail: Detail<"JobChanged">): Promise<void> {
  if (systemNamespaces(services.parameters.namespace).includes(detail.namespace)) return;
  await atHome(services, detail.home, (at) => reconcileAtHome(at, detail));
}

async function reconcileAtHome(services: Services, detail: Detail<"JobChanged">): Promise<void> {
  const { manager, remainingMs } = services;
  const { namespace, after } = detail;
  const named = detail.job && kindNamed(detail.job.kind);
  if (detail.job && !named) throw new Error(`Malformed event: Berth has no adapter for ${detail.job.kind}.`);
  const jobWrite = after?.plural === named?.plural ? after : undefined;
  const readWorkload = (name: string | undefined) => (name ? manager.get(workloads, { namespace, name }) : undefined);

  const name = await retrying(remainingMs, async () => {
    if (!jobWrite) await awaitCommit(manager, after);
    const workload = detail.job ? undefined : await readWorkload(detail.workload);
    return detail.job ?? (workload && jobNameOf(workload));
  });
  const kind = name && kindNamed(name.kind);

  let job: Job | undefined;
  let awaited = jobWrite;
  await runSteps(services, async () => {
    const object =
      kind &&
      (await readAfter(
        awaited,
        async () => (await readAtHome(services, kind, { namespace, name: name.name }))?.object,
      ));
    awaited = undefined;
    job = kind && object && { kind, object, home: detail.home };
    return job ? stepFor(services, job, jobWrite !== undefined) : "done";
  });

  // The event may be about a job that is gone, or about an earlier job of the same name.
  const earlier = detail.workload ?? (named && jobWrite && workloadNameFor(named, jobWrite.name, jobWrite.uid));
  if (job && earlier === workloadNameOf(job)) return;
  await runSteps(services, async () => {
    const workload = await readWorkload(earlier);
    if (workload && (await hasLostItsJob(services, workload))) await retire(services, workload, jobWrite?.deletedBy);
    return "done";
  });
}
