import { all, inParallel } from "../../clients/async.ts";
import { ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { type Notice, recordEvent } from "../../clients/kube/record-event.ts";
import { save } from "../../clients/kube/save.ts";
import { type After, closeWorkload, commit, isTakenBack } from "../../clients/manager/commit.ts";
import { ownerOf } from "../../clients/manager/control.ts";
import { withClaims } from "../../clients/manager/jobs.ts";
import { listQueuedPods, withoutFinalizer } from "../../clients/manager/pods.ts";
import { readFlavors, readPriority } from "../../clients/manager/queues.ts";
import { homeClient, type Services } from "../../clients/services.ts";
import { type Pod, pods } from "../../model/api/core.ts";
import type { JobName } from "../../model/api/events.ts";
import { isBeingDeleted, type ObjectKey, toTimestamp } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { withValueAt } from "../../model/jobs/field-path.ts";
import { jobNameOf, namesPods } from "../../model/jobs/job.ts";
import { Contradiction } from "../../model/jobs/pod-additions.ts";
import { hasOutdatedPriority } from "../../model/jobs/workload-for.ts";
import { podSetsAsJob, podsAsJob } from "../../model/pods/as-job.ts";
import { asStarted } from "../../model/pods/as-started.ts";
import { isMember, isOver, isWaiting, workloadNameOfPod } from "../../model/pods/member.ts";
import { nextPodsStep, type PodsStep } from "../../model/pods/next-pods-step.ts";
import { inStepWithPods, newWorkloadForPods, runnable } from "../../model/pods/workload-for-pods.ts";
import { workerHomeOf } from "../../model/workload/home.ts";
import { awaitsWorkers, holdsQuota, reservationIdOf } from "../../model/workload/phase.ts";
import { stored, withConditions } from "../../model/workload/stored-state.ts";
import { finished, released } from "../../model/workload/transitions.ts";
import { inPlaceLabels } from "./executor.ts";
import { dueProvisioning, provisionInPlace, releaseNodes } from "./provision.ts";

// A pod or a pod group has no job object and no `suspend`. `next-pods-step.ts` decides, and this writes.

const WRITES_AT_ONCE = 16;

interface Unit {
  readonly services: Services;
  /** Its Workload's. */
  readonly key: ObjectKey;
  readonly job: JobName;
}

/** Another pod of the same name has another Workload. */
async function readPods({ services, key, job }: Unit): Promise<Pod[]> {
  const listed = await listQueuedPods(services, key.namespace, job);
  return listed.filter((pod) => workloadNameOfPod(pod, services.home?.name) === key.name);
}

const recordOnPod = (services: Services, pod: Pod | undefined, notice: Notice) =>
  pod && recordEvent(homeClient(services), pods, pod, notice);

const saveEach = (services: Services, all: readonly Pod[], edited: (pod: Pod) => Pod) =>
  inParallel(all, WRITES_AT_ONCE, (pod) => ignoring([404], save(homeClient(services), pods, pod, edited(pod))));

async function asItsPodsAre(services: Services, next: Workload, first: Pod | undefined): Promise<Workload> {
  const job = first && podsAsJob(first);
  const isDue = job && (!next.metadata.uid || hasOutdatedPriority(job, next));
  const [claimed, priority] = await all([
    holdsQuota(next) ? next : withClaims(homeClient(services), next),
    isDue ? readPriority(services.manager, job) : {},
  ]);
  return { ...claimed, spec: { ...claimed.spec, ...priority } };
}

async function create({ services }: Unit, first: Pod, members: readonly Pod[]): Promise<void> {
  const draft = newWorkloadForPods(first, members, services.home?.name, services.now());
  try {
    await services.manager.create(workloads, await asItsPodsAre(services, draft, first));
  } catch (error) {
    if (!isRefusal(error, 400, 403, 404, 413, 422)) throw error;
    const message = `Its Workload was refused: ${error.explanation}`;
    return recordOnPod(services, first, { reason: "NotQueued", message, warning: true });
  }
  const message = `Created Workload ${draft.metadata.name}${services.home ? " on the manager" : ""}.`;
  await all([
    services.publish([{ type: "AdmissionDue" }]),
    services.manager.cache.allows("CreatedWorkload", 0.5, 20) &&
      recordOnPod(services, first, { reason: "CreatedWorkload", message }),
  ]);
}

async function ungate({ services }: Unit, workload: Workload, due: readonly Pod[], members: readonly Pod[]) {
  const [flavors, labels] = await all([readFlavors(services.manager, workload), inPlaceLabels(services, workload)]);
  try {
    const started = asStarted(workload, due, members, flavors, labels);
    await saveEach(services, [...started.keys()], (pod) => started.get(pod) ?? pod);
    return started.size > 0;
  } catch (error) {
    if (!(error instanceof Contradiction)) throw error;
    const target = { type: "DeactivationTarget", holds: true, reason: "FailedToStart", message: error.message };
    await commit(services, workload, withConditions(workload, services.now(), target));
    await services.publish([{ type: "AdmissionDue" }]);
    return false;
  }
}

/** A gate cannot be put back, so a pod is stopped by deleting it. Its condition tells its controller why. */
function stop({ services }: Unit, { pods: stopping, reason, message }: Extract<PodsStep, { kind: "delete" }>) {
  const client = homeClient(services);
  const mark = {
    type: "TerminationTarget",
    status: "True",
    reason,
    message,
    lastTransitionTime: toTimestamp(services.now()),
  };
  return inParallel(stopping, WRITES_AT_ONCE, async (pod) => {
    const conditions = [...(pod.status?.conditions?.filter(({ type }) => type !== mark.type) ?? []), mark];
    const marked = await ignoring([403], client.patchStatus(pods, pod.metadata, { conditions }));
    await client.delete(pods, (marked ?? pod).metadata);
  });
}

/**
 * The pods are read again, now that the Workload has been seen stopping. An invocation that saw it admitted may still be
 * about to ungate one, so each that waits is moved to another version first.
 */
async function release(unit: Unit, workload: Workload): Promise<After> {
  const { services } = unit;
  const members = (await readPods(unit)).filter(isMember);
  if (members.some((pod) => !isWaiting(pod) && !isOver(pod))) return "again";
  const fence = `${workload.metadata.uid}/${reservationIdOf(workload)}`;
  await saveEach(services, runnable(members), (pod) =>
    withValueAt(pod, ["metadata", "annotations", MARK.fence], fence),
  );
  await releaseNodes(homeClient(services), workload);
  // It must not compete again before the pods that were deleted have been replaced.
  const noted = await commit(
    services,
    workload,
    stored.incomplete.write(workload, stored.incomplete.read(inStepWithPods(workload, members))),
  );
  await commit(services, noted, released(noted, services.now()));
  return "again";
}

async function write(unit: Unit, workload: Workload, members: readonly Pod[], step: PodsStep): Promise<After> {
  const { services } = unit;
  switch (step.kind) {
    case "update": {
      const next = holdsQuota(workload) ? workload : inStepWithPods(workload, members);
      const saved = await commit(services, workload, await asItsPodsAre(services, next, step.first));
      return saved === workload ? "done" : "again";
    }
    case "commit":
      return (await commit(services, workload, step.next)) === workload ? "done" : "again";
    case "provision": {
      const [[first], checks] = [runnable(members), await dueProvisioning(services, workload)];
      if (!first || !checks.length) return "done";
      const subject = { services, owner: await ownerOf(services) };
      return provisionInPlace(subject, podSetsAsJob(workload, first), workload, checks, { type: pods, object: first });
    }
    case "ungate":
      return (await ungate(unit, workload, step.pods, members)) ? "again" : "done";
    case "release":
      return release(unit, workload);
    case "finish":
      await releaseNodes(homeClient(services), workload);
      return commit(services, workload, finished(workload, step.ending, services.now())).then(() => "again");
    case "close":
      return closeWorkload(services, workload).then(() => "again");
    case "retire":
      return services.manager.delete(workloads, workload.metadata).then(() => "again");
    default:
      if (awaitsWorkers(workload)) await commit(services, workload, await withClaims(homeClient(services), workload));
      return "done";
  }
}

/** Queues, starts, follows and stops one pod or pod group on the cluster where it was made. */
export async function stepForPods(services: Services, key: ObjectKey, job: JobName): Promise<After> {
  const unit = { services, key, job };
  const found = await readPods(unit);
  const workload = await services.manager.get(workloads, key);
  if (workload && !(namesPods(jobNameOf(workload)) && workerHomeOf(workload) === services.home?.name)) {
    const message = `Workload ${key.name} exists, and is not for these pods. Give their group another name.`;
    await recordOnPod(services, found[0], { reason: "NotQueued", message, warning: true });
    await saveEach(services, found.filter(isBeingDeleted), withoutFinalizer);
    return "done";
  }
  const step = nextPodsStep(found, workload, services.now());
  if (step.kind === "letGo") return saveEach(services, step.pods, withoutFinalizer).then(() => "again");
  if (step.kind === "delete") {
    if (!(workload && !holdsQuota(workload) && (await isTakenBack(services, workload)))) await stop(unit, step);
    return "again";
  }
  if (step.kind === "create" && step.first) await create(unit, step.first, step.members);
  return workload ? write(unit, workload, found.filter(isMember), step) : "done";
}
