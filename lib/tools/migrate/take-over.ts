import { all, inParallel } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { commitQuietly } from "../../clients/manager/commit.ts";
import { listQueuedJobs } from "../../clients/manager/inventory.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { conditionOf } from "../../model/api/conditions.ts";
import { multiKueueClusters } from "../../model/api/kueue.ts";
import { displayName, type KubeObject } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { stampFor } from "../../model/copies/copy.ts";
import { whyUnqueueable } from "../../model/jobs/job-problems.ts";
import { resourceOf } from "../../model/jobs/kinds.ts";
import { holdsQuota, isIn } from "../../model/workload/phase.ts";
import { stored } from "../../model/workload/stored-state.ts";
import { claimed, withProgress } from "../../model/workload/transitions.ts";
import { dispatchCheckOf, type Placement, placementOf, unreserved } from "./placement.ts";
import { annotateRemotes, deleteRemotes } from "./remotes.ts";
import { readWork, type Work } from "./survey.ts";

export const WORKLOADS_AT_ONCE = 8;

export const isAdmittedUnwatched = (workload: Workload): boolean =>
  isIn(workload, "Starting") && !conditionOf(workload, "PodsReady");

/** Where Kueue did not wait for pods, nothing says that they are ready, and Berth would count from the admission. */
export function withReadiness(workload: Workload, { jobOf }: Work): Workload {
  const job = jobOf(workload);
  const isUnsaid = job && isAdmittedUnwatched(workload) && !whyUnqueueable(job);
  return isUnsaid ? withProgress(workload, job, Date.now()) : workload;
}

/** Each step can be repeated: a reservation is given up only after its remote Workloads are gone. */
async function takeOver({ manager }: ManagerAccess, work: Work, read: Workload): Promise<Placement["kind"]> {
  const workload = await commitQuietly(manager, read, withReadiness(read, work));
  const placement = placementOf(workload, work, "Kueue");
  if (placement.kind === "unknown") {
    // Dispatch stamps a claimed copy itself once it reaches that worker.
    if (workload.status?.clusterName) return placement.kind;
    const name = displayName(workload.metadata);
    throw new Error(`Workload ${name} may have started on ${placement.cluster}, which cannot be read from here.`);
  }
  await deleteRemotes(placement.leftovers.filter(({ object }) => !object.metadata.annotations?.[MARK.manager]));
  if (placement.kind === "unplaced") {
    const message = "It had not started when Berth took over from Kueue.";
    await commitQuietly(manager, workload, unreserved(workload, message, Date.now()));
  }
  if (placement.kind === "placed") {
    const check = workload.status?.clusterName ? undefined : dispatchCheckOf(workload, work.dispatchChecks);
    if (check) await commitQuietly(manager, workload, claimed(workload, placement.cluster, check, Date.now()));
    await annotateRemotes(placement.own, stampFor(work.owner, workload, placement.cluster).annotations);
  }
  return placement.kind;
}

/** Leaves each of Kueue's Workloads in a state that Berth could have made. Neither of the two may be at work. */
export async function takeOverWorkloads(access: ManagerAccess): Promise<Record<Placement["kind"], number>> {
  const work = await readWork(access);
  const counts = { elsewhere: 0, unplaced: 0, placed: 0, unknown: 0 };
  const kueues = work.workloads.items.filter((workload) => {
    const own = stored.reservation.read(workload);
    return !own || own.endedBy !== undefined;
  });
  await inParallel(kueues, WORKLOADS_AT_ONCE, async (workload) => counts[await takeOver(access, work, workload)]++);
  return counts;
}

/** A write that is not Berth's own calls the change hook, so Berth looks at each of these now and not at the next sweep. */
export async function triggerReconciles(access: ManagerAccess): Promise<void> {
  const { manager } = access;
  const patch = { metadata: { annotations: { [MARK.fence]: `migrate/${Date.now()}` } } };
  for (const { name } of await manager.listMetadata(multiKueueClusters))
    await ignoring([404], manager.patch(multiKueueClusters, { name }, patch));
  const [{ items }, jobs] = await all([manager.list(workloads), listQueuedJobs(access)]);
  const unfinished = items.filter((each) => !isIn(each, "Finished"));
  const runningFirst = unfinished.sort((a, b) => Number(holdsQuota(b)) - Number(holdsQuota(a)));
  const known = new Set(items.map(({ metadata }) => metadata.labels?.[KUEUE.jobUid]));
  const unseen = jobs.filter(({ kind, object }) => !known.has(object.metadata.uid) && !kind.outcome(object));
  const due = [
    ...runningFirst.map(({ metadata }) => ({ type: workloads, metadata })),
    ...unseen.map(({ kind, object: { metadata } }) => ({ type: resourceOf(kind), metadata })),
  ];
  await inParallel(due, WORKLOADS_AT_ONCE, ({ type, metadata: { namespace, name } }) =>
    ignoring([404], manager.patch<KubeObject>(type, { namespace, name }, patch)),
  );
}
