import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import type { BerthEvent } from "../../model/api/events.ts";
import { asLabelValue, isBeingDeleted } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { outlinesOf } from "../../model/api/outline.ts";
import { hasFinalizer, isHeld, originalNameOf, showsCopy, stampOn } from "../../model/copies/copy.ts";
import { isSuspended, type Job, workloadNameOf } from "../../model/jobs/job.ts";
import { kindName } from "../../model/jobs/job-kind.ts";
import { JOB_KINDS, resourceOf } from "../../model/jobs/kinds.ts";
import { UNFINISHED } from "../../model/workload/phase.ts";

const keyOf = ({ kind, object }: Job) => `${kindName(kind)} ${object.metadata.namespace}/${originalNameOf(object)}`;

/** The jobs on the manager that run, or ran, on this cluster, and are not labelled finished. */
export async function jobsOn(manager: KubeClient, cluster: string, kinds: readonly string[]): Promise<Job[]> {
  const labelSelector = `${MARK.cluster}=${asLabelValue(cluster)},${UNFINISHED}`;
  const listed = JOB_KINDS.filter((kind) => kinds.includes(kindName(kind))).map(async (kind) => {
    const listing = await ignoring([403, 404], manager.list(outlinesOf(resourceOf(kind)), { labelSelector }));
    return listing?.items.map((object): Job => ({ kind, object })) ?? [];
  });
  return (await all(listed)).flat();
}

/** The copies whose job the manager shows as stopped. */
export function disowned(copies: readonly Job[], jobs: readonly Job[]): Job[] {
  const stopped = new Set(jobs.filter(isSuspended).map(keyOf));
  return copies.filter((copy) => stopped.has(keyOf(copy)));
}

/**
 * An event for each copy that the manager does not show as it is, and for each running job whose copy is gone.
 * A running copy made after `hookedAfterMs` is left to its hook, whose event in a burst is only waiting its turn.
 */
export function missedChanges(
  cluster: string,
  copies: readonly Job[],
  jobs: readonly Job[],
  hookedAfterMs: number,
): BerthEvent[] {
  const due = (job: Job, workload: string): BerthEvent => {
    const name = { kind: kindName(job.kind), name: originalNameOf(job.object) };
    return { type: "DispatchDue", namespace: job.object.metadata.namespace ?? "", workload, job: name, cluster };
  };
  const shown = new Map(jobs.map((job) => [keyOf(job), job]));
  const present = new Set(copies.map(keyOf));
  const outOfStep = copies.filter((copy) => {
    const job = shown.get(keyOf(copy));
    if ((!job || job.kind.outcome(job.object)) && copy.kind.outcome(copy.object)) return hasFinalizer(copy.object);
    if (!job || isHeld(copy) || isBeingDeleted(copy.object) || !hasFinalizer(copy.object)) return true;
    const isNew = Date.parse(copy.object.metadata.creationTimestamp ?? "") > hookedAfterMs;
    return !(isNew && !isSuspended(job) && !copy.kind.outcome(copy.object)) && !showsCopy(job, copy, cluster);
  });
  const bereft = jobs.filter((job) => !present.has(keyOf(job)) && !isSuspended(job) && !job.kind.outcome(job.object));
  return [
    ...outOfStep.flatMap((copy) => {
      const { workloadName } = stampOn(copy.object);
      return workloadName ? [due(copy, workloadName)] : [];
    }),
    ...bereft.map((job) => due(job, workloadNameOf(job))),
  ];
}
