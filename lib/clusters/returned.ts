import { workloads } from "../api/kueue/workload.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { holdsQuota, lostReservationOf, OWN_CONDITION } from "../api/workload-state.ts";
import { dropFinalizer } from "../dispatch/finalizer.ts";
import { resultOf } from "../dispatch/follow-step.ts";
import { mirrorStatus } from "../dispatch/mirror-status.ts";
import { hasLapsed } from "../dispatch/run-lease.ts";
import { type Owner, stampOn } from "../dispatch/stamp.ts";
import { judgeByItsWorkload, remove, tidy } from "../dispatch/visit.ts";
import { type Job, owns } from "../jobs/job.ts";
import { resourceOf } from "../jobs/kinds.ts";
import { ignoring } from "../kube/errors.ts";
import { inParallel } from "../runtime/parallel.ts";
import { pollUntil } from "../runtime/poll.ts";
import type { Services } from "../runtime/services.ts";
import { closeWorkload, saveWorkloadStatus } from "../workloads/store.ts";
import { endOf, finished, withConditions, withStatus } from "../workloads/transitions.ts";
import type { Worker } from "./connect.ts";

// A worker that was declared lost has come back, perhaps with its copies still running.

const COPIES_AT_ONCE = 8;
/** How long admission is given to reserve again for a copy that still runs. */
const TAKE_BACK_MS = 8000;

const workloadOf = ({ manager }: Services, { object }: Job) =>
  manager.get(workloads, { namespace: object.metadata.namespace, name: stampOn(object).workloadName ?? "-" });

/** A survivor that has finished gives its Workload that result, so that the work does not run again. */
async function takeResult(services: Services, worker: Worker, copy: Job): Promise<boolean> {
  const { kind, object } = copy;
  const outcome = resultOf(copy);
  const local = outcome && (await services.manager.get(resourceOf(kind), object.metadata));
  const workload = local && (await workloadOf(services, copy));
  if (!outcome || !local || !workload || holdsQuota(workload)) return false;
  const job = { kind, object: local };
  if (!owns(job, workload)) return false;
  // The job's result is the lasting record: no copy is made of a job that has one, whatever admission does meanwhile.
  await mirrorStatus(services.manager, job, copy, worker.name);
  const retained = {
    type: OWN_CONDITION.reservation,
    holds: true,
    reason: "Reserved",
    message: lostReservationOf(workload) ?? "",
  };
  const returned = withStatus(withConditions(workload, Date.now(), retained), { clusterName: worker.name });
  await closeWorkload(
    services.manager,
    await saveWorkloadStatus(services.manager, workload, finished(returned, endOf(outcome), Date.now())),
  );
  return true;
}

/** Deletes those of the copies that have been replaced. Gives those that still run for a job that waits. */
export async function sortSurvivors(services: Services, worker: Worker, copies: readonly Job[]): Promise<Job[]> {
  const survivors: Job[] = [];
  await inParallel(copies, COPIES_AT_ONCE, async (copy) => {
    const hasEnded = copy.kind.outcome(copy.object) !== undefined;
    const judgement = await judgeByItsWorkload(services, copy.object, hasEnded);
    const stillRuns = !hasEnded && !hasLapsed(copy) && !isBeingDeleted(copy.object);
    if (judgement === "survivor" && stillRuns) survivors.push(copy);
    else if (judgement === "survivor" && (await takeResult(services, worker, copy)))
      await dropFinalizer(worker.client, copy.kind, copy.object.metadata);
    else if (judgement === "survivor" || judgement === "superfluous")
      await ignoring([409], remove(worker, copy.kind, copy.object));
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
  const giveUpAtMs = Date.now() + TAKE_BACK_MS;
  await inParallel(survivors, COPIES_AT_ONCE, async (copy) => {
    const { kind, object } = copy;
    await pollUntil(
      giveUpAtMs - Date.now(),
      async () => (await judgeByItsWorkload(services, object, false)) !== "survivor",
    );
    await tidy({ services, owner, worker, kind, key: object.metadata }, stampOn(object).workloadName ?? "-", [
      "superfluous",
      "survivor",
    ]);
  });
}
