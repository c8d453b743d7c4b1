import { workerClusters } from "../api/berth/worker-cluster.ts";
import { conditionOf, heldSinceMs } from "../api/conditions.ts";
import type { Pod } from "../api/core.ts";
import { formatDuration } from "../api/duration.ts";
import { type Workload, workloads } from "../api/kueue/workload.ts";
import { toTimestamp } from "../api/meta.ts";
import { MARK, OPTION } from "../api/names.ts";
import { isLeaving } from "../api/workload-state.ts";
import { isHeld } from "../dispatch/copy.ts";
import { isCurrent, type Owner, stampOn } from "../dispatch/stamp.ts";
import type { Job } from "../jobs/job.ts";
import { optionOf, readRoute } from "../jobs/route.ts";
import { ignoring } from "../kube/errors.ts";
import { retrying } from "../kube/retry.ts";
import { saveStatus } from "../kube/save.ts";
import { podShape } from "../placement/shape.ts";
import { inParallel } from "../runtime/parallel.ts";
import type { Services } from "../runtime/services.ts";
import { dispatchDue, saveWorkloadStatus } from "../workloads/store.ts";
import { type Eviction, evicted } from "../workloads/transitions.ts";
import type { Worker } from "./connect.ts";
import { claimedOn, timeoutMs } from "./lost.ts";

// What has to be done to the jobs on a worker that answers, because time has passed or an operator has asked.

const WRITES_AT_ONCE = 8;
const COOLDOWN_MS = 15 * 60_000;
const MOST_COOLDOWNS = 50;

async function evict({ manager, publish }: Services, workload: Workload, eviction: Eviction): Promise<void> {
  const saved = await saveWorkloadStatus(manager, workload, evicted(workload, eviction, Date.now()));
  await publish([dispatchDue(saved, saved.status?.clusterName)]);
}

/** Somebody is waiting for it, so a conflict is not left for the next minute. */
export function drain(services: Services, { name }: Worker): Promise<void> {
  return retrying(services.remainingMs, async () => {
    const staying = (await claimedOn(services, name)).filter((workload) => !isLeaving(workload));
    await inParallel(staying, WRITES_AT_ONCE, (workload) =>
      evict(services, workload, { reason: "Drained", message: `${name} is being drained.` }),
    );
  });
}

/** Why a started copy is not getting anywhere, if its pods say so. */
function whyStalled(copy: Job, pods: readonly Pod[]): string | undefined {
  const refusal = pods.map((pod) => conditionOf(pod, "PodScheduled")).find((each) => each?.reason === "Unschedulable");
  if (refusal) return `its pods stayed unschedulable (${refusal.message})`;
  const isLabelled = JSON.stringify(copy.object.spec).includes(MARK.workloadUid);
  const hasRun = copy.kind.isActive(copy.object) || copy.object.status?.succeeded || copy.object.status?.failed;
  const wantsPods = copy.kind.podGroups(copy.object).some(({ count }) => count > 0);
  return isLabelled && wantsPods && !pods.length && !hasRun ? "no pod of it was created" : undefined;
}

function coolDown(services: Services, name: string, shape: string): Promise<unknown> {
  return retrying(services.remainingMs, async () => {
    const record = await services.manager.get(workerClusters, { name });
    const others = record?.status?.cooldowns?.filter((each) => each.shape !== shape) ?? [];
    const cooldowns = [...others, { shape, until: toTimestamp(Date.now() + COOLDOWN_MS) }].slice(-MOST_COOLDOWNS);
    return record && saveStatus(services.manager, workerClusters, record, { ...record.status, cooldowns });
  });
}

/** Moves on the jobs whose pods have never all started, and cools the worker down for jobs of their shape. */
export async function moveStalled(
  services: Services,
  owner: Owner,
  worker: Worker,
  copies: readonly Job[],
  pods: readonly Pod[] | undefined,
): Promise<void> {
  const { manager, parameters } = services;
  const byWorkload = Map.groupBy(pods ?? [], ({ metadata }) => metadata.labels?.[MARK.workloadUid]);
  const running = pods ? copies.filter((copy) => !isHeld(copy) && !copy.kind.outcome(copy.object)) : [];
  await inParallel(running, WRITES_AT_ONCE, async (copy) => {
    const { workloadUid, workloadName: name } = stampOn(copy.object);
    const { namespace = "" } = copy.object.metadata;
    const why = name && whyStalled(copy, byWorkload.get(workloadUid) ?? []);
    const workload = name && why ? await manager.get(workloads, { namespace, name }) : undefined;
    if (!workload || !isCurrent(owner, copy.object, workload, worker.name) || isLeaving(workload)) return;
    const readiness = conditionOf(workload, "PodsReady");
    if (readiness && readiness.reason !== "WaitForStart") return;
    const option = optionOf(
      OPTION.startTimeout,
      workload,
      await readRoute(manager, namespace, workload.spec.queueName),
    );
    const limitMs = timeoutMs(option, parameters.startTimeout);
    if (!limitMs || Date.now() < (heldSinceMs(workload, "Admitted") ?? Date.now()) + limitMs) return;
    await coolDown(services, worker.name, podShape(workload));
    const message = `It did not start on ${worker.name} within ${formatDuration(limitMs)}: ${why}.`;
    await ignoring([404, 409], evict(services, workload, { reason: "StartTimeout", message }));
  });
}
