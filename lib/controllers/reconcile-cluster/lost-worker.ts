import { inParallel, pollUntil } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { commit, TAKE_BACK_MS } from "../../clients/manager/commit.ts";
import { isPaused } from "../../clients/manager/control.ts";
import { mirrorStatus, readJob, showStopped } from "../../clients/manager/jobs.ts";
import { readRoute } from "../../clients/manager/queues.ts";
import { listUnfinished } from "../../clients/manager/unfinished.ts";
import type { ManagerAccess, Services } from "../../clients/services.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import { cleanUp, dropFinalizer, judgeByItsWorkload, removeCopy } from "../../clients/worker/copies.ts";
import { findInterruption } from "../../clients/worker/interruptions.ts";
import { type WorkerCluster, workerClusters } from "../../model/api/berth.ts";
import { heldSinceMs } from "../../model/api/conditions.ts";
import { formatDuration } from "../../model/api/duration.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import type { Workload } from "../../model/api/workload.ts";
import { type Judgement, type Owner, originalNameOf, resultOf, stampOn } from "../../model/copies/copy.ts";
import { hasLapsed } from "../../model/copies/run-lease.ts";
import { type Job, jobNameOf, owns } from "../../model/jobs/job.ts";
import { kindNamed } from "../../model/jobs/kinds.ts";
import { lostWorkerTimeoutMs } from "../../model/jobs/route.ts";
import { phaseOf } from "../../model/workload/phase.ts";
import { endingOf, evicted, finished, finishedOnLostWorker, released } from "../../model/workload/transitions.ts";

// The jobs of a worker that is out of reach, and the copies that it shows when it returns.

const NEVER = Number.POSITIVE_INFINITY;
const AT_ONCE = 8;

export async function claimedOn({ manager }: ManagerAccess, cluster: string): Promise<Workload[]> {
  return (await listUnfinished(manager)).filter((workload) => phaseOf(workload).reservation?.cluster === cluster);
}

async function readOwnJob({ manager }: Services, workload: Workload): Promise<Job | undefined> {
  const name = jobNameOf(workload);
  const kind = name && kindNamed(name.kind);
  const job = kind && (await readJob(manager, kind, { namespace: workload.metadata.namespace, name: name.name }));
  return job && owns(job, workload) ? job : undefined;
}

/**
 * When the wait for a worker began. While no worker at all can be reached the fault is probably Berth's own,
 * so that time does not count, and none is declared lost. `fleet` was read after `record`, and may show its return.
 */
export function absentSinceMs(record: WorkerCluster, fleet: readonly WorkerCluster[]): number {
  const others = fleet.filter(({ metadata }) => metadata.name !== record.metadata.name);
  const current = fleet.find(({ metadata }) => metadata.name === record.metadata.name);
  if (current?.status?.lostSince !== record.status?.lostSince) return NEVER;
  const firstReachableMs = Math.min(...others.map((each) => heldSinceMs(each, "Reachable") ?? NEVER));
  return Math.max(Date.parse(record.status?.lostSince ?? "") || NEVER, firstReachableMs);
}

/** The Workload once its worker is declared lost. A job whose result had reached the manager must not run again. */
export function afterLoss(workload: Workload, job: Job | undefined, waitedMs: number, nowMs: number): Workload {
  const outcome = job?.kind.outcome(job.object);
  if (outcome) return finished(workload, endingOf(outcome), nowMs);
  const message = `${workload.status?.clusterName} was out of reach for more than ${formatDuration(waitedMs)}, and is declared lost.`;
  return released(evicted(workload, { reason: "WorkerLost", message }, nowMs), nowMs);
}

/** Requeues the jobs that have waited long enough for a worker that has just failed to answer. Gives when the next is due. */
export async function requeueFromLost(services: Services, record: WorkerCluster, failedAtMs: number): Promise<number> {
  const { manager, parameters } = services;
  const sinceMs = absentSinceMs(record, (await manager.list(workerClusters)).items);
  if (sinceMs === NEVER || (await isPaused(services))) return NEVER;
  let nextMs = NEVER;
  let isDue = false;
  // One wake-up for them all, which also covers a write whose reply was lost.
  const quietly = { ...services, handles: "AdmissionDue" } as const;
  await inParallel(await claimedOn(services, record.metadata.name), AT_ONCE, async (workload) => {
    const route = await readRoute(manager, workload.metadata.namespace ?? "", workload.spec.queueName);
    const waitMs = lostWorkerTimeoutMs(workload, route, parameters.workerLostTimeout);
    if (sinceMs + waitMs > failedAtMs) {
      nextMs = Math.min(nextMs, sinceMs + waitMs);
      return;
    }
    isDue = true;
    const job = await readOwnJob(services, workload);
    await ignoring([404], showStopped(manager, job, workload));
    await ignoring([404], commit(quietly, workload, afterLoss(workload, job, waitMs, services.now())));
  }).finally(() => (isDue ? services.publish([{ type: "AdmissionDue" }]) : undefined));
  return nextMs;
}

/** What becomes of a copy on a worker that has returned. `offerBack`: it still runs, for a job that waits. */
export function fateOf(copy: Job, judgement: Judgement): "leave" | "offerBack" | "takeResult" | "remove" {
  if (judgement !== "survivor") return judgement === "superfluous" ? "remove" : "leave";
  if (resultOf(copy)) return "takeResult";
  return copy.kind.outcome(copy.object) || hasLapsed(copy) || isBeingDeleted(copy.object) ? "remove" : "offerBack";
}

/** Gives a waiting Workload its copy's result, so that the work does not run again. False if its job has gone, or an interruption failed it. */
async function takeResult(services: Services, worker: Worker, copy: Job, workload: Workload | undefined) {
  const outcome = resultOf(copy);
  const job = workload && (await readOwnJob(services, workload));
  if (!outcome || !workload || !job || (await findInterruption(worker, copy, services.now()))) return false;
  // The job's result is the lasting record: no copy is made of a job that has one, whatever admission does meanwhile.
  await mirrorStatus(services, job, copy, worker.name);
  await commit(services, workload, finishedOnLostWorker(workload, worker.name, endingOf(outcome), services.now()));
  await dropFinalizer(worker.client, copy.kind, copy.object.metadata);
  return true;
}

/** Deletes those of the copies that have been replaced. Gives those that still run for a job that waits. */
export async function sortSurvivors(services: Services, worker: Worker, copies: readonly Job[]): Promise<Job[]> {
  const survivors: Job[] = [];
  await inParallel(copies, AT_ONCE, async (copy) => {
    const hasEnded = copy.kind.outcome(copy.object) !== undefined;
    const { workload, judgement } = await judgeByItsWorkload(services, copy.object, hasEnded);
    const fate = fateOf(copy, judgement);
    if (fate === "offerBack") survivors.push(copy);
    else if (fate === "remove" || (fate === "takeResult" && !(await takeResult(services, worker, copy, workload))))
      await ignoring([409], removeCopy(worker, copy.kind, copy.object));
  });
  return survivors;
}

/** Deletes the survivors for which admission, which has been told of the worker's return, reserves nothing. */
export async function settleSurvivors(
  services: Services,
  owner: Owner,
  worker: Worker,
  survivors: readonly Job[],
): Promise<void> {
  const giveUpAtMs = services.now() + TAKE_BACK_MS;
  await inParallel(survivors, AT_ONCE, async ({ kind, object }) => {
    const isSettled = async () => (await judgeByItsWorkload(services, object, false)).judgement !== "survivor";
    await pollUntil(giveUpAtMs - services.now(), isSettled);
    const at = {
      services,
      owner,
      worker,
      kind,
      key: { namespace: object.metadata.namespace, name: originalNameOf(object) },
    };
    await cleanUp(at, stampOn(object).workloadName ?? "-", ["superfluous", "survivor"]);
  });
}
