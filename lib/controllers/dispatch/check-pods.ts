import { all } from "../../clients/async.ts";
import { commit } from "../../clients/manager/commit.ts";
import { recentConfiguration } from "../../clients/manager/control.ts";
import { readRoute } from "../../clients/manager/queues.ts";
import type { JobOnWorker } from "../../clients/worker/copies.ts";
import { dryRunPods } from "../../clients/worker/dry-run.ts";
import type { Workload } from "../../model/api/workload.ts";
import type { Job } from "../../model/jobs/job.ts";
import type { JobObject } from "../../model/jobs/job-kind.ts";
import { dispatchDue } from "../../model/workload/announce.ts";
import { stored } from "../../model/workload/stored-state.ts";
import { evicted } from "../../model/workload/transitions.ts";
import { answerWithCopy, underchargeOf } from "../../scheduling/requests/undercharge.ts";
import type { Created } from "./executor.ts";

const UNDERCHARGED = "Undercharged";
/** If admission goes on reserving too little for an answer that it has, the worker is passed over instead. */
const MAX_REQUEUES = 3;

/**
 * Asks the worker about the pods of a copy, and gives undefined if nothing speaks against starting it. If they are
 * larger than the reservation, it records that and requeues the Workload, so that the next reservation covers them.
 */
export async function checkPods(
  { services, worker, key }: JobOnWorker,
  job: Job,
  workload: Workload,
  copy: JobObject,
): Promise<Created | undefined> {
  const [dryRuns, { resources: rules }, { clusterQueue }] = await all([
    dryRunPods(worker.client, { ...job, object: copy }),
    recentConfiguration(services),
    readRoute(services.manager, key.namespace ?? "", workload.spec.queueName),
  ]);
  const refusal = dryRuns.find((each) => each.kind === "refused");
  if (refusal) return refusal;
  const covered = clusterQueue?.spec.resourceGroups?.flatMap((group) => group.coveredResources) ?? [];
  const short = underchargeOf(workload, dryRuns, rules, covered);
  if (!short) return undefined;

  const why = `pod set ${short.podSet} would take ${short.needed} ${short.resource} there, and ${short.reserved} was reserved`;
  const earlier = stored.podAnswers.read(workload);
  const answer = answerWithCopy(workload, earlier.get(worker.name), await dryRunPods(worker.client, job), dryRuns);
  const noted = await commit(
    services,
    workload,
    stored.podAnswers.write(workload, new Map(earlier).set(worker.name, answer)),
  );
  const requeues =
    workload.status?.schedulingStats?.evictions?.find(({ reason }) => reason === UNDERCHARGED)?.count ?? 0;
  if (noted === workload && requeues >= MAX_REQUEUES) return { kind: "refused", why };
  const eviction = { reason: UNDERCHARGED, message: `It is queued again at its size on ${worker.name}: ${why}.` };
  await services.publish([dispatchDue(await commit(services, noted, evicted(noted, eviction, services.now())))]);
  return { kind: "wait" };
}
