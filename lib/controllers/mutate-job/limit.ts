import { ignoring } from "../../clients/kube/errors.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { clusterQueues, reportedJobs } from "../../model/api/kueue.ts";
import type { Route } from "../../model/jobs/route.ts";

const RECOUNT_MS = 5000;
/** A queue in which less than this share of the limit waits is not the cause, and its users are not to suffer. */
const SHORT_LINE = 1 / 100;

/**
 * Why the manager takes no further job for this queue. The counts are the queues' statuses, so they are some seconds
 * old. A job whose own line is short costs no request.
 */
export async function whyFull({ manager, parameters }: ManagerAccess, route: Route): Promise<string | undefined> {
  const limit = parameters.maxUnfinishedJobs;
  const queue = route.localQueue ?? route.clusterQueue;
  const waiting = queue?.status?.pendingWorkloads ?? 0;
  if (!queue || waiting < limit * SHORT_LINE) return undefined;
  const unfinished = await manager.cache.get("unfinished jobs", RECOUNT_MS, async () => {
    // Where Git applies the roles, they may be a release behind.
    const queues = (await ignoring([403], manager.list(clusterQueues)))?.items ?? [];
    return queues.reduce((sum, each) => sum + reportedJobs(each), 0);
  });
  if (unfinished < limit) return undefined;
  const full = `the manager has ${unfinished} unfinished jobs, and its limit, maxUnfinishedJobs, is ${limit}`;
  return `${full}. Queue ${queue.metadata.name} has ${waiting} waiting. Submit it again when some have finished, or cancel some`;
}
