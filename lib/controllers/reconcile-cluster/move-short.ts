import { inParallel } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { commit } from "../../clients/manager/commit.ts";
import type { Services } from "../../clients/services.ts";
import type { Pod } from "../../model/api/core.ts";
import { MARK } from "../../model/api/names.ts";
import type { Workload } from "../../model/api/workload.ts";
import { type Owner, stampOn } from "../../model/copies/copy.ts";
import type { Job } from "../../model/jobs/job.ts";
import { partialStartTimeoutMs } from "../../model/jobs/route.ts";
import { evicted, refusedBy } from "../../model/workload/transitions.ts";
import { createdMs } from "../../scheduling/autoscalers/launch.ts";
import { type Move, moveFor } from "../../scheduling/autoscalers/moves.ts";
import type { Outlook } from "../../scheduling/autoscalers/outlook.ts";
import { readStarting } from "./supervise.ts";

const WRITES_AT_ONCE = 8;
const MAX_QUOTED = 400;
/** An autoscaler that has said nothing of a pod by then is not about to. */
const ANSWERS_WITHIN_MS = 90_000;

/** A shortage is on the worker's record by now. Any other reason keeps only this job away, as a refused copy does. */
function moved(workload: Workload, cluster: string, { outlook, partialSinceMs }: Move, nowMs: number): Workload {
  const got = partialSinceMs === undefined ? "no node" : "only some of its nodes";
  const words = "message" in outlook ? ` (${outlook.message.slice(0, MAX_QUOTED)})` : "";
  const message = `It got ${got} on ${cluster}${words}.`;
  if (outlook.kind === "short")
    return evicted(workload, { reason: "CapacityShortage", cause: outlook.cause, message }, nowMs);
  const noted = refusedBy(workload, new Map([[cluster, `its autoscaler gave it ${got}${words}`]]), nowMs);
  return evicted(noted, { reason: "Refused", message }, nowMs);
}

/** Requeues the starting jobs whose nodes the worker's autoscaler is not going to bring. */
export async function moveShort(
  services: Services,
  owner: Owner,
  cluster: string,
  { copies, pods, outlooks }: { copies: readonly Job[]; pods: readonly Pod[]; outlooks: ReadonlyMap<Pod, Outlook> },
): Promise<void> {
  const byWorkload = Map.groupBy(pods, ({ metadata }) => metadata.labels?.[MARK.workloadUid]);
  await inParallel(copies, WRITES_AT_ONCE, async (copy) => {
    const own = byWorkload.get(stampOn(copy.object).workloadUid) ?? [];
    // Pods and copies are not read at one moment, so these may be an earlier copy's.
    const move = moveFor(
      own.filter((pod) => createdMs(pod) >= createdMs(copy.object)),
      outlooks,
    );
    if (!move) return;
    await retrying(services.remainingMs, async () => {
      const { workload, route, limitMs } = (await readStarting(services, owner, cluster, copy)) ?? {};
      if (!workload || !route || !limitMs || limitMs === Number.POSITIVE_INFINITY) return;
      if (
        move.partialSinceMs !== undefined &&
        services.now() < move.partialSinceMs + partialStartTimeoutMs(workload, route)
      )
        return;
      await ignoring([404], commit(services, workload, moved(workload, cluster, move, services.now())));
    });
  });
}

/** Whether a look in some seconds is likely to know more. */
export const awaitsVerdict = (outlooks: ReadonlyMap<Pod, Outlook>, nowMs: number): boolean =>
  outlooks.entries().some(([pod, { kind }]) => kind === "undecided" && nowMs < createdMs(pod) + ANSWERS_WITHIN_MS);
