import { inParallel } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { saveStatus } from "../../clients/kube/save.ts";
import { commit } from "../../clients/manager/commit.ts";
import { readRoute } from "../../clients/manager/queues.ts";
import type { Services } from "../../clients/services.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import { workerClusters } from "../../model/api/berth.ts";
import { conditionOf, heldSinceMs } from "../../model/api/conditions.ts";
import type { Pod } from "../../model/api/core.ts";
import { formatDuration } from "../../model/api/duration.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { isCurrent, isHeld, type Owner, stampOn } from "../../model/copies/copy.ts";
import type { Job } from "../../model/jobs/job.ts";
import { startTimeoutMs } from "../../model/jobs/route.ts";
import { isGated } from "../../model/topology/pinning.ts";
import { isIn } from "../../model/workload/phase.ts";
import { type Eviction, evicted } from "../../model/workload/transitions.ts";
import { podShape } from "../../scheduling/placement/shape.ts";
import { claimedOn } from "./lost-worker.ts";

// What has to be done to the jobs on a worker that answers, because time has passed or an operator has asked.

const WRITES_AT_ONCE = 8;
const COOLDOWN_MS = 15 * 60_000;
const MAX_COOLDOWNS = 50;

const evict = (services: Services, workload: Workload, eviction: Eviction) =>
  commit(services, workload, evicted(workload, eviction, services.now()));

/** Somebody is waiting for it, so a conflict is not left for the next minute. */
export function drain(services: Services, { name }: Worker): Promise<void> {
  return retrying(services.remainingMs, async () => {
    const staying = (await claimedOn(services, name)).filter((workload) => !isIn(workload, "Stopping"));
    await inParallel(staying, WRITES_AT_ONCE, (workload) =>
      evict(services, workload, { reason: "Drained", message: `${name} is being drained.` }),
    );
  });
}

/** Why a started copy is not getting anywhere, if its pods say so. */
function whyStalled(copy: Job, pods: readonly Pod[]): string | undefined {
  const refusal = pods.map((pod) => conditionOf(pod, "PodScheduled")).find((each) => each?.reason === "Unschedulable");
  if (refusal) return `its pods stayed unschedulable (${refusal.message})`;
  const gated = pods.filter(isGated).length;
  if (gated) return `${gated} of its pods could not be given the nodes that were assigned to them`;
  const isLabelled = JSON.stringify(copy.object.spec).includes(MARK.workloadUid);
  const hasRun = copy.kind.isActive(copy.object) || copy.object.status?.succeeded || copy.object.status?.failed;
  const wantsPods = copy.kind.podGroups(copy.object).some(({ count }) => count > 0);
  return isLabelled && wantsPods && !pods.length && !hasRun ? "no pod of it was created" : undefined;
}

function coolDown(services: Services, name: string, shape: string): Promise<unknown> {
  return retrying(services.remainingMs, async () => {
    const record = await services.manager.get(workerClusters, { name });
    const others = record?.status?.cooldowns?.filter((each) => each.shape !== shape) ?? [];
    const cooldowns = [...others, { shape, until: toTimestamp(services.now() + COOLDOWN_MS) }].slice(-MAX_COOLDOWNS);
    return record && saveStatus(services.manager, workerClusters, record, { ...record.status, cooldowns });
  });
}

/** The copy's Workload, if its pods have never all started, with its queues and its start timeout. */
export async function readStarting({ manager, parameters }: Services, owner: Owner, cluster: string, copy: Job) {
  const { workloadName: name } = stampOn(copy.object);
  const { namespace = "" } = copy.object.metadata;
  const workload = name ? await manager.get(workloads, { namespace, name }) : undefined;
  if (!workload || !isCurrent(owner, copy.object, workload, cluster) || !isIn(workload, "Starting")) return undefined;
  if (conditionOf(workload, "PodsReady")?.reason === "WaitForRecovery") return undefined;
  const route = await readRoute(manager, namespace, workload.spec.queueName);
  return { workload, route, limitMs: startTimeoutMs(workload, route, parameters.startTimeout) };
}

/** Moves on the jobs whose pods have never all started, and cools the worker down for jobs of their shape. */
export async function moveStalled(
  services: Services,
  owner: Owner,
  worker: Worker,
  copies: readonly Job[],
  pods: readonly Pod[] | undefined,
): Promise<void> {
  const byWorkload = Map.groupBy(pods ?? [], ({ metadata }) => metadata.labels?.[MARK.workloadUid]);
  const running = pods ? copies.filter((copy) => !isHeld(copy) && !copy.kind.outcome(copy.object)) : [];
  await inParallel(running, WRITES_AT_ONCE, async (copy) => {
    const why = whyStalled(copy, byWorkload.get(stampOn(copy.object).workloadUid) ?? []);
    const starting = why && (await readStarting(services, owner, worker.name, copy));
    if (!starting) return;
    const { workload, limitMs } = starting;
    if (!limitMs || services.now() < (heldSinceMs(workload, "Admitted") ?? services.now()) + limitMs) return;
    await coolDown(services, worker.name, podShape(workload));
    const message = `It did not start on ${worker.name} within ${formatDuration(limitMs)}: ${why}.`;
    await ignoring([404, 409], evict(services, workload, { reason: "StartTimeout", message }));
  });
}
