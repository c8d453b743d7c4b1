import { setTimeout as sleep } from "node:timers/promises";
import { awaitCommit, readAfter } from "../../clients/kube/pending-write.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { type After, closeWorkload, runSteps } from "../../clients/manager/commit.ts";
import { ownerOf } from "../../clients/manager/control.ts";
import { readAtHome } from "../../clients/manager/jobs.ts";
import type { Services } from "../../clients/services.ts";
import { homeClient } from "../../clients/services.ts";
import { atHome } from "../../clients/worker/connect.ts";
import { cleanUp, type JobOnWorker, readCopy, setFinalizer } from "../../clients/worker/copies.ts";
import type { Detail, JobName, PendingWrite } from "../../model/api/events.ts";
import { admissionChecks } from "../../model/api/kueue.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { isCurrent } from "../../model/copies/copy.ts";
import { namesPods, owns } from "../../model/jobs/job.ts";
import { JOB_KINDS, kindNamed } from "../../model/jobs/kinds.ts";
import { isDispatchCheck } from "../../model/jobs/route.ts";
import { jobChanged, naming } from "../../model/workload/announce.ts";
import { homeOf, workerHomeOf } from "../../model/workload/home.ts";
import { copyCluster, isIn, phaseOf, targetCluster } from "../../model/workload/phase.ts";
import { isClosed } from "../../model/workload/transitions.ts";
import { inPlace } from "./executor.ts";
import { withInterruption } from "./interrupted.ts";
import { adoptIfInherited } from "./kueue-worker.ts";
import { nextStep, type Observation } from "./next-step.ts";
import { stepForPods } from "./pods.ts";
import { dueProvisioning } from "./provision.ts";
import { CONTACT_FAILED, executorOn, type Subject, takeStep, tryWorker } from "./steps.ts";

// Observes one Workload. `next-step.ts` decides, and `steps.ts` writes through the executor of the place where it runs.

const MAX_BLIPS = 2;
const AFTER_BLIP_MS = 1000;
/** If a deletion interrupted a copy, the event that says so has this long to come. */
const HOOK_EVENT_MS = 5000;

/** What one invocation carries from step to step. */
interface Progress {
  /** The worker to look at first. */
  cluster: string | undefined;
  /** The write on that worker which the event announced, until it has been seen. */
  awaited: PendingWrite | undefined;
  hasAwaitedHook: boolean;
  blips: number;
}

/** The checks that Berth answers. The MultiKueue check is not due while another controller's is not Ready. */
async function dueChecksOf(
  services: Services,
  workload: Workload,
): Promise<Pick<Observation, "dueCheck" | "provisioning">> {
  const provisioning = await dueProvisioning(services, workload);
  const checks = isIn(workload, "Reserved") && targetCluster(workload) ? (workload.status?.admissionChecks ?? []) : [];
  const open = checks.filter(
    ({ name, state }) => state !== "Ready" && !provisioning.some((each) => each.name === name),
  );
  const [check] = open;
  if (open.length !== 1 || check?.state !== "Pending") return { provisioning };
  if (checks.length === 1) return { dueCheck: check.name };
  const definition = await services.manager.get(admissionChecks, { name: check.name });
  return { provisioning, dueCheck: definition && isDispatchCheck(definition) ? check.name : undefined };
}

/** A later job of the same name is not this Workload's. */
const jobOf = ({ job }: Subject, workload: Workload) => (job && owns(job, workload) ? job : undefined);

/** The copy is read first and the Workload second, as every start and every deletion requires. */
async function stepOnWorker(subject: Subject, at: JobOnWorker, detail: Detail<"DispatchDue">, progress: Progress) {
  const { services, owner, kind } = subject;
  const { client, name: cluster } = at.worker;
  const { awaited } = progress;
  const isAboutCopy = awaited?.plural === kind.plural;
  if (!isAboutCopy) await awaitCommit(client, awaited);
  const object = await readAfter(isAboutCopy ? awaited : undefined, async () => (await readCopy(at))?.object);
  const found = object && { kind, object };
  const workload = await services.manager.get(workloads, { namespace: detail.namespace, name: detail.workload });
  const copy = workload && found && isCurrent(owner, found.object, workload, cluster) ? found : undefined;

  const claim = workload && !homeOf(workload) ? phaseOf(workload).reservation?.cluster : undefined;
  if (!workload || claim !== cluster) {
    if (!copy || claim) await cleanUp(at, detail.workload);
    else if (isBeingDeleted(copy.object)) await setFinalizer(client, copy, false);
    return "elsewhere";
  }
  if (found && (await adoptIfInherited(at, found, workload))) return "again";

  const executor = await executorOn(at, copy);
  const isInterrupted = detail.after?.interrupts && detail.after.uid === object?.metadata.uid;
  const seen: Observation = {
    ...(await withInterruption(at, workload, await executor.observe(workload, found))),
    job: jobOf(subject, workload),
    workload,
    ...(await dueChecksOf(services, workload)),
    deletion: isInterrupted ? "interrupted" : progress.hasAwaitedHook ? "unreported" : undefined,
  };
  const step = nextStep(seen);
  if (step.kind !== "awaitHook") return takeStep(subject, executor, seen, step);
  progress.hasAwaitedHook = true;
  return sleep(HOOK_EVENT_MS, "again" as const);
}

/** A Workload without a copy: it runs in place, or is still to be offered. */
async function stepWithoutCopy(subject: Subject, workload: Workload): Promise<After> {
  const { services } = subject;
  const job = jobOf(subject, workload);
  const executor = copyCluster(workload) ? undefined : inPlace(services);
  const observed = (await executor?.observe(workload, job)) ?? { execution: undefined };
  const seen = { ...observed, job, workload, ...(await dueChecksOf(services, workload)) };
  return takeStep(subject, executor, seen, nextStep(seen));
}

async function step(
  services: Services,
  detail: Detail<"DispatchDue">,
  name: JobName,
  progress: Progress,
): Promise<After> {
  const { manager } = services;
  const { namespace } = detail;
  const kind = kindNamed(name.kind);
  if (!kind)
    throw new Error(`Malformed event: ${name.kind} is not one of ${JOB_KINDS.map((each) => each.kind).join(", ")}.`);
  const key = { namespace, name: name.name };
  const subject = { services, owner: await ownerOf(services), kind, key, job: await readAtHome(services, kind, key) };

  const { cluster } = progress;
  const result = cluster && (await tryWorker(subject, cluster, (at) => stepOnWorker(subject, at, detail, progress)));
  progress.awaited = undefined;
  if (result === "done" || result === "again") return result;

  const workload = await manager.get(workloads, { namespace, name: detail.workload });
  if (!workload) {
    // A later job of this name may have been waiting for the copy to go.
    if (subject.job) await services.publish([{ type: "JobChanged", namespace, home: detail.home, job: name }]);
    return "done";
  }
  const phase = phaseOf(workload);
  if (workerHomeOf(workload) !== detail.home) return "done";
  const claim = homeOf(workload) ? undefined : workload.status?.clusterName;
  if (claim && claim !== cluster) {
    progress.cluster = claim;
    return "again";
  }
  if (phase.name === "Finished") await closeWorkload(services, workload);
  // Its release may have landed without a reply, and so without what follows it.
  else if (phase.name === "Stopped" && isBeingDeleted(workload) && !isClosed(workload))
    await services.publish([jobChanged(workload)]);
  else if (phase.reservation && !claim) return stepWithoutCopy(subject, workload);
  // If the worker is back before `reconcile-cluster` looks, its copy is in step with the job and brings no event.
  const hasFailed = typeof result === "object" && result.reason === CONTACT_FAILED;
  return hasFailed && phase.name === "Stopping" && progress.blips++ < MAX_BLIPS
    ? sleep(AFTER_BLIP_MS, "again")
    : "done";
}

/** Starts, follows and stops the pods of one Workload, on the manager or on a worker. */
export async function dispatchWorkload(services: Services, detail: Detail<"DispatchDue">): Promise<void> {
  const { manager, remainingMs } = services;
  const { after } = detail;
  const key = { namespace: detail.namespace, name: detail.workload };
  const {
    job: name,
    home,
    cluster,
  } = await retrying(remainingMs, async () => {
    if (!after?.cluster) await awaitCommit(manager, after);
    const workload = detail.job ? undefined : await manager.get(workloads, key);
    if (!workload) return detail;
    // An answer to a ProvisioningRequest names the Workload alone.
    return { ...naming(workload), cluster: homeOf(workload) ? undefined : detail.cluster };
  });
  const progress = {
    cluster,
    awaited: after?.cluster === cluster ? after : undefined,
    hasAwaitedHook: false,
    blips: 0,
  };
  if (!name) return;
  await atHome(services, home, async (at) => {
    if (home && after?.cluster === home) await awaitCommit(homeClient(at), after);
    await runSteps(at, () =>
      namesPods(name) ? stepForPods(at, key, name) : step(at, { ...detail, home }, name, progress),
    );
  });
}
