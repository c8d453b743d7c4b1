import { all, pollUntil } from "../../clients/async.ts";
import { cameFrom, isPassing, isRefusal } from "../../clients/kube/errors.ts";
import { retryingBriefly } from "../../clients/kube/retry.ts";
import { type After, commit } from "../../clients/manager/commit.ts";
import { POD_WAIT_MS, podsAreGone, recordOnJob, showStopped } from "../../clients/manager/jobs.ts";
import { homeClient, log, type Services } from "../../clients/services.ts";
import { reachableWorker, readProtocol, reportFailedContact, type Unusable } from "../../clients/worker/connect.ts";
import { cleanUp, type JobOnWorker } from "../../clients/worker/copies.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { messageOf } from "../../model/api/problems.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { protocolOf } from "../../model/copies/copy.ts";
import { isElastic } from "../../model/jobs/elastic.ts";
import { endedAtMs, type Job } from "../../model/jobs/job.ts";
import { Contradiction, withCheckUpdates } from "../../model/jobs/pod-additions.ts";
import { type Answer, withAnswers } from "../../model/provisioning/answer.ts";
import { jobChanged } from "../../model/workload/announce.ts";
import { copyCluster, isIn, phaseOf, targetCluster } from "../../model/workload/phase.ts";
import { type Ending, stored } from "../../model/workload/stored-state.ts";
import { claimed, evicted, finished, refusedBy, released, withProgress } from "../../model/workload/transitions.ts";
import type { Executor, Refusal } from "./executor.ts";
import { onKueueWorker } from "./kueue-worker.ts";
import type { Observation, Step } from "./next-step.ts";
import { onPlainWorker, type Reply, type WorkerExecutor } from "./plain-worker.ts";
import {
  hasOtherChecks,
  type Provision,
  passedWith,
  provisionInPlace,
  provisionOnWorker,
  releaseNodes,
  withLateAnswers,
} from "./provision.ts";
import { resize } from "./resize.ts";
import { ungatePods } from "./ungate.ts";

/** The job that one invocation of `dispatch` is about. */
export interface Subject extends Omit<JobOnWorker, "worker"> {
  /** As the manager has it, read before anything else. */
  readonly job: Job | undefined;
}

export const CONTACT_FAILED = "ContactFailed";

/** A worker that is down or denies Berth is a result, not a fault, so it harms only itself. */
export async function tryWorker<T>(
  subject: Subject,
  cluster: string,
  work: (at: JobOnWorker) => Promise<T>,
): Promise<T | Unusable> {
  const worker = await reachableWorker(subject.services, cluster);
  if (worker.kind === "unusable") return worker;
  const isBlip = (error: unknown) => cameFrom(error, cluster) && isPassing(error);
  try {
    return await retryingBriefly(() => work({ ...subject, worker }), isBlip);
  } catch (error) {
    if (!cameFrom(error, cluster) || !(isPassing(error) || isRefusal(error, 401, 403))) throw error;
    await reportFailedContact(subject.services, cluster);
    return { kind: "unusable", reason: CONTACT_FAILED, message: error.message };
  }
}

/** A copy keeps the protocol that it was made with. A worker that Kueue marked active gets jobs before Berth has looked at it. */
export async function executorOn(at: JobOnWorker, copy?: Job): Promise<WorkerExecutor> {
  const protocol = copy ? protocolOf(copy) : (at.worker.record?.status?.protocol ?? (await readProtocol(at.worker)));
  return protocol === "Kueue" ? onKueueWorker(at) : onPlainWorker(at);
}

const cleanUpOn = (subject: Subject, workload: Workload, clusters: readonly string[]) =>
  all(clusters.map((cluster) => tryWorker(subject, cluster, (at) => cleanUp(at, workload.metadata.name))));

async function evictAsRefused(services: Services, workload: Workload, { why }: Refusal): Promise<After> {
  const cluster = workload.status?.clusterName ?? "";
  const noted = refusedBy(workload, new Map([[cluster, why]]), services.now());
  const eviction = { reason: "Refused", message: `It had to leave ${cluster}: ${why}` };
  await commit(services, workload, evicted(noted, eviction, services.now()));
  return "again";
}

async function start(services: Services, executor: Executor, { job, workload }: Observation, running: Job) {
  const refusal = await executor.start(job, workload, running);
  if (refusal) return evictAsRefused(services, workload, refusal);
  await ungatePods(services, executor.client, workload, running);
  return "done";
}

type Response =
  | Exclude<Reply, { kind: "admitted" | "refused" }>
  | Exclude<Provision, { kind: "provisioned" }>
  | { readonly kind: "wait" }
  | { readonly kind: "held"; readonly running: Job; readonly answers: readonly Answer[] };

async function ask(at: JobOnWorker, { workload, provisioning = [] }: Observation, job: Job): Promise<Response> {
  const made = await (await executorOn(at)).create(job, workload);
  if (made.kind !== "held") return made;
  const reply = await (await executorOn(at, made.running)).ask(workload, made.running);
  if (reply.kind !== "admitted") return reply;
  const provision = await provisionOnWorker(at, made.running, workload, provisioning);
  return provision.kind === "provisioned" ? { ...made, answers: provision.answers } : provision;
}

const refusersOf = (workload: Workload) => [...(stored.refusals.read(workload)?.byCluster.keys() ?? [])];

/** From those that refused it in an earlier round too, since an invocation that came late may have left a request there. */
function withdrawFromRefusers(subject: Subject, workload: Workload) {
  const passedOver = refusersOf(workload).filter((name) => !workload.status?.nominatedClusterNames?.includes(name));
  const withdraw = ({ worker }: JobOnWorker) => releaseNodes(worker.client, workload);
  return all(passedOver.map((cluster) => tryWorker(subject, cluster, withdraw)));
}

const hasMovedOn = async ({ manager }: Services, { metadata }: Workload): Promise<boolean> =>
  (await manager.getMetadata(workloads, metadata))?.resourceVersion !== metadata.resourceVersion;

/** Goes down the ranking until a worker takes the job. Then it claims that worker, and only then starts the copy. */
async function offerInTurn(subject: Subject, seen: Observation, job: Job, check: string): Promise<After> {
  const { services } = subject;
  const { workload } = seen;
  const ranking = workload.status?.nominatedClusterNames ?? [];
  const [refused, declined] = [new Map<string, string>(), new Map<string, string>()];
  let awaited: readonly Answer[] = [];
  let failure: Answer | undefined;

  for (const cluster of ranking) {
    const answer = await tryWorker(subject, cluster, (at) => ask(at, seen, job));
    if (answer.kind === "provisioning") awaited = answer.answers;
    if (answer.kind === "wait" || answer.kind === "deciding" || answer.kind === "provisioning") break;
    if (answer.kind === "refused") failure = answer.failure ?? failure;
    if (answer.kind === "unusable") refused.set(cluster, answer.message);
    else if (answer.kind !== "held") (answer.kind === "refused" ? refused : declined).set(cluster, answer.why);
    else {
      const checked = withAnswers(refusedBy(workload, refused, services.now()), answer.answers, services.now());
      // A Contradiction has to show before the claim, or the job would be given nodes again and again.
      if (answer.answers.length) withCheckUpdates(answer.running, checked);
      const claim = await commit(services, workload, claimed(checked, cluster, check, services.now()));
      const after = await tryWorker(subject, cluster, async (at) =>
        start(services, await executorOn(at, answer.running), { ...seen, workload: claim }, answer.running),
      );
      // Offers made in an earlier round may stand on workers further down.
      const standing = stored.declined.read(workload) ? ranking : [...declined.keys()];
      const asked = new Set([...refusersOf(claim), ...standing]);
      await cleanUpOn(
        subject,
        claim,
        [...asked].filter((other) => other !== cluster),
      );
      return after === "again" ? after : "done";
    }
  }

  const nowMs = services.now();
  const rest = refusedBy(withAnswers(workload, awaited, nowMs), refused, nowMs);
  if (targetCluster(rest)) {
    const next = declined.size ? stored.declined.write(rest, { check, byCluster: declined }, nowMs) : rest;
    const saved = await commit(services, workload, next);
    if (hasOtherChecks(saved)) await withdrawFromRefusers(subject, saved);
    // Another invocation may have passed this worker over and withdrawn its request, which this one then made again.
    return awaited.length && (await hasMovedOn(services, saved)) ? "again" : "done";
  }
  if (failure) {
    // The check's retry rules decide, and admission evicts it.
    await commit(services, workload, withAnswers(workload, [failure], nowMs));
    return "done";
  }
  const reasons = [...(stored.refusals.read(rest)?.byCluster ?? [])].map(([cluster, why]) => `${cluster}: ${why}`);
  const eviction = { reason: "Refused", message: `No worker took it. ${reasons.join("; ")}` };
  await commit(services, workload, released(evicted(rest, eviction, nowMs), nowMs));
  await cleanUpOn(subject, workload, refusersOf(rest));
  return "done";
}

async function recordResult(
  services: Services,
  executor: Executor,
  seen: Observation,
  running: Job,
  ending: Ending,
): Promise<After> {
  const { job, workload } = seen;
  const { kind, object } = running;
  try {
    if (job) await executor.show(job, running);
  } catch (error) {
    // The quota must not be held for ever because the manager refuses a write to the job.
    if (!job || !isRefusal(error, 400, 422)) throw error;
    log.error("The manager refused a job's final status", { reason: messageOf(error) });
    await recordOnJob(services, job, { reason: "StatusRefused", message: error.explanation, warning: true });
  }
  const showsNoPods = kind.endsAfterPods && (kind.copyEndedAfterPods?.(object) ?? true);
  const endedMs = endedAtMs(running) || (executor.stopsStragglers(running) ? services.now() : 0);
  if (!showsNoPods && !(await podsAreGone(services, executor.client, workload, endedMs))) {
    const isStopped = executor.stopsStragglers(running) || (copyCluster(workload) && isIn(workload, "Stopping"));
    if (isStopped) await commit(services, workload, stored.ending.write(workload, ending, services.now()));
    return isStopped ? "again" : "done";
  }
  await releaseNodes(executor.client, workload);
  await commit(services, workload, finished(workload, ending, services.now()));
  const isKept = job && !isBeingDeleted(workload) && services.parameters.keepFinished;
  await (isKept ? executor.releaseCopy(running) : executor.cleanUp(workload));
  return "done";
}

/** Finishes the Workload, or else requeues it. Its quota goes only once nothing of it can run, and its pods are gone. */
async function giveUpQuota(
  subject: Subject,
  executor: Executor | undefined,
  { job, workload }: Observation,
  ending?: Ending,
): Promise<After> {
  const { services } = subject;
  const phase = phaseOf(workload);
  if (executor && phase.name === "Stopping") {
    if (!(await executor.isAbsent(workload))) return "again";
    if (!(await podsAreGone(services, executor.client, workload, phase.cause.sinceMs))) return "done";
    if (!ending) await showStopped(homeClient(services), job, workload);
  }
  if (executor) await releaseNodes(executor.client, workload);
  const nowMs = services.now();
  await commit(services, workload, ending ? finished(workload, ending, nowMs) : released(workload, nowMs));
  const asked = [...(phase.reservation?.candidates ?? []), ...refusersOf(workload)];
  await (executor?.cleanUp(workload) ?? cleanUpOn(subject, workload, asked));
  return "done";
}

async function write(subject: Subject, executor: Executor | undefined, seen: Observation, step: Step): Promise<After> {
  const { services } = subject;
  const { job, workload } = seen;
  const nowMs = services.now();
  switch (step.kind) {
    case "offer":
      return offerInTurn(subject, seen, step.job, step.check);
    case "claim": {
      const checked = withAnswers(workload, passedWith(seen.provisioning ?? [], "It runs already."), nowMs);
      return commit(services, workload, claimed(checked, step.cluster, step.check, nowMs)).then(() => "again");
    }
    case "provision":
      return provisionInPlace(subject, step.job, workload, seen.provisioning ?? []);
    case "evict":
      return commit(services, workload, evicted(workload, step.eviction, nowMs)).then(() => "again");
    case "finish":
      return giveUpQuota(subject, executor, seen, step.ending);
    case "release":
      return giveUpQuota(subject, executor, seen);
    case "handBack":
      return services.publish([jobChanged(workload)]).then(() => "done");
  }
  if (!executor) return "done";
  switch (step.kind) {
    case "create": {
      // A copy that someone deleted in the background goes before its pods do.
      const wait = () => podsAreGone(services, executor.client, workload, 0);
      const made = (await pollUntil(POD_WAIT_MS, wait)) ? await executor.create(step.job, workload) : undefined;
      if (made?.kind === "refused") return evictAsRefused(services, workload, made);
      return made?.kind === "held" ? "again" : "done";
    }
    case "start":
      return start(services, executor, seen, step.running);
    case "show": {
      if (job) await executor.show(job, step.running);
      const checked = await withLateAnswers(services, executor.client, workload);
      const shown = await commit(services, workload, withProgress(checked, step.running, nowMs));
      if (isElastic(shown)) await resize(services, executor.client, shown, step.running);
      return ungatePods(services, executor.client, workload, step.running).then(() => "done");
    }
    case "recordResult":
      return recordResult(services, executor, seen, step.running, step.ending);
    case "stop":
      return (await executor.stop(workload, step.running)) ? "again" : "done";
    case "allowDeletion":
      return executor.releaseCopy(step.running).then(() => "again");
    case "awaitHook":
    case "wait":
      return "done";
  }
}

/** `executor` is undefined while the Workload is still to be offered, when nothing of it has been started anywhere. */
export async function takeStep(
  subject: Subject,
  executor: Executor | undefined,
  seen: Observation,
  step: Step,
): Promise<After> {
  const { services } = subject;
  const { workload } = seen;
  try {
    return await write(subject, executor, seen, step);
  } catch (error) {
    if (!(error instanceof Contradiction)) throw error;
    if (copyCluster(workload)) return evictAsRefused(services, workload, { kind: "refused", why: error.message });
    await commit(
      services,
      workload,
      finished(workload, { reason: "FailedToStart", message: error.message }, services.now()),
    );
    return "done";
  }
}
