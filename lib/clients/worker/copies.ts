import { mergePatch } from "../../model/api/merge-patch.ts";
import { isBeingDeleted, type KubeObject, type ObjectKey, type ObjectMeta } from "../../model/api/meta.ts";
import { COPY_FINALIZER, KUEUE } from "../../model/api/names.ts";
import { workloads } from "../../model/api/workload.ts";
import {
  hasFinalizer,
  isChild,
  isOurs,
  isOursFor,
  type Judgement,
  judge,
  nameBesideJob,
  type Owner,
  stampOn,
} from "../../model/copies/copy.ts";
import { renewed } from "../../model/copies/run-lease.ts";
import type { Job } from "../../model/jobs/job.ts";
import type { JobKind } from "../../model/jobs/job-kind.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { JOB_KINDS, resourceOf } from "../../model/jobs/kinds.ts";
import { all, inParallel, pollUntil } from "../async.ts";
import type { KubeClient } from "../kube/client.ts";
import { isServed, ofServedGroups } from "../kube/discovery.ts";
import { ignoring, isRefusal } from "../kube/errors.ts";
import type { Location } from "../kube/paths.ts";
import { readJob } from "../manager/jobs.ts";
import type { Services } from "../services.ts";
import { runsKueue, type Worker } from "./connect.ts";

// Reads and deletions of what Berth has put on a worker. Whoever deletes has read the copy first and its Workload second.

/** One job's name on one worker. */
export interface JobOnWorker {
  readonly services: Services;
  readonly owner: Owner;
  readonly worker: Worker;
  readonly kind: JobKind;
  /** The job's name. */
  readonly key: ObjectKey;
}

// Pods that take longer to go are reported by the change hook, or found by the next poll.
const REMOVAL_WAIT_MS = 1500;
const LIST_DEADLINE_MS = 15_000;
const WRITES_AT_ONCE = 8;

export const copyNameOn = ({ record }: Worker, job: string): string =>
  record?.spec.isManager ? nameBesideJob(job) : job;

export const readCopy = ({ worker, kind, key }: JobOnWorker) =>
  readJob(worker.client, kind, { namespace: key.namespace, name: copyNameOn(worker, key.name) });

/**
 * The jobs of this origin, and the kinds that the worker serves and lets Berth read. With `skipsBroken`, an operator's
 * kind that the worker fails to list, as when its conversion webhook is down, counts as not served.
 * `narrowing` is a further label selector. The result is not complete if there may be copies that it does not show.
 */
export async function listCopies({ client }: Worker, { origin }: Owner, { skipsBroken = false, narrowing = "" } = {}) {
  const labelSelector = [`${KUEUE.origin}=${origin}`, narrowing].filter(Boolean).join();
  const options = { labelSelector, withinMs: LIST_DEADLINE_MS };
  let isComplete = true;
  const listings = (await ofServedGroups(client, JOB_KINDS)).map(async (kind) => {
    try {
      const { items, unreadable } = await client.list(resourceOf(kind), options);
      if (unreadable.length) isComplete = false;
      return [{ kind, jobs: items.map((object): Job => ({ kind, object })) }];
    } catch (error) {
      if (isRefusal(error, 403) && !(await isServed(client, kind))) return [];
      if (isRefusal(error, 403) || (isRefusal(error, 500) && skipsBroken && kind !== batchJob)) isComplete = false;
      else if (!isRefusal(error, 404)) throw error;
      return [];
    }
  });
  const served = (await all(listings)).flat();
  const { copies = [], children = [] } = Object.groupBy(
    served.flatMap(({ jobs }) => jobs),
    ({ object }) => (isChild(object) ? "children" : "copies"),
  );
  return { kinds: served.map(({ kind }) => kind), copies, children, isComplete };
}

/** On condition of the version read, so that no outcome appears between the look and the write. */
export async function setFinalizer(client: KubeClient, { kind, object }: Job, isWanted: boolean): Promise<void> {
  if (hasFinalizer(object) === isWanted) return;
  const others = object.metadata.finalizers?.filter((name) => name !== COPY_FINALIZER) ?? [];
  const finalizers = isWanted ? [COPY_FINALIZER, ...others] : others;
  await client.patch(resourceOf(kind), object.metadata, { metadata: { finalizers } });
}

/** For a copy whose outcome is recorded, or no longer matters. */
export async function dropFinalizer(client: KubeClient, kind: Location, metadata: ObjectMeta): Promise<void> {
  if (hasFinalizer({ metadata })) await ignoring([404, 422], client.removeFinalizer(kind, metadata, COPY_FINALIZER));
}

/** Takes the finalizer off every copy that this manager made for a worker which it will look after no longer. */
export async function releaseCopies({ client, name }: Worker, owner: Owner): Promise<void> {
  await inParallel(await ofServedGroups(client, JOB_KINDS), WRITES_AT_ONCE, async (kind) => {
    const listing = client.listMetadata(resourceOf(kind), { labelSelector: `${KUEUE.origin}=${owner.origin}` });
    const ours = (await ignoring([403, 404], listing))?.filter((metadata) => isOursFor(owner, { metadata }, name));
    await inParallel(ours ?? [], WRITES_AT_ONCE, (metadata) => dropFinalizer(client, kind, metadata));
  });
}

/** In the foreground, so that the object outlasts its pods, and only if it is still as it was read. */
export async function removeCopy(worker: Worker, location: Location, object: KubeObject): Promise<void> {
  // Someone else's deletion may be in the background. While the finalizer holds the object, that can still be changed.
  if (isBeingDeleted(object) && !hasFinalizer(object)) return;
  await worker.client.delete(location, object.metadata, "Foreground");
  await dropFinalizer(worker.client, location, object.metadata);
}

/** Says whether it went within a moment. */
export async function removeAndWait(worker: Worker, { kind, object }: Job): Promise<boolean> {
  await removeCopy(worker, kind, object);
  const { metadata } = object;
  return pollUntil(
    REMOVAL_WAIT_MS,
    async () => (await worker.client.getMetadata(kind, metadata))?.uid !== metadata.uid,
  );
}

/** Deletes the Workload that stands for a job on a Kueue worker. That Kueue drops its finalizer only for a job it still sees. */
export async function removeOffer(worker: Worker, offer: KubeObject): Promise<void> {
  const target = { ...offer.metadata, resourceVersion: "" };
  await worker.client.delete(workloads, target);
  const finalizers = offer.metadata.finalizers?.filter((name) => name !== KUEUE.finalizer);
  if (finalizers?.length === offer.metadata.finalizers?.length) return;
  await ignoring([404, 409, 422], worker.client.patch(workloads, target, { metadata: { finalizers } }));
}

/** Reads the Workload that an object's stamp names, now that the object has been read, and judges the object by it. */
export async function judgeByItsWorkload(
  { manager, parameters, now }: Services,
  object: KubeObject,
  hasEnded: boolean,
) {
  const name = stampOn(object).workloadName;
  const workload = name ? await manager.get(workloads, { namespace: object.metadata.namespace, name }) : undefined;
  const judgement = judge(object, workload, { hasEnded, keepFinishedMs: parameters.keepFinished, nowMs: now() });
  return { workload, judgement };
}

/** Takes a Workload's superfluous copy and offer off one worker, and the finalizer off a copy that is retained. */
export async function cleanUp(at: JobOnWorker, workloadName: string, unwanted: readonly Judgement[] = ["superfluous"]) {
  const { services, owner, worker, kind, key } = at;
  const copy = (await readCopy(at))?.object;
  if (copy && isOurs(owner, copy)) {
    const outcome = kind.outcome(copy);
    const { workload, judgement } = await judgeByItsWorkload(services, copy, outcome !== undefined);
    // Nothing waits for the pods of such a copy. It goes at once, and the change hook is not called.
    const isSpent = !workload && kind === batchJob && outcome?.succeeded && !hasFinalizer(copy);
    if (unwanted.includes(judgement))
      await (isSpent ? worker.client.delete(kind, copy.metadata) : removeCopy(worker, kind, copy));
    else if (judgement === "retained") await dropFinalizer(worker.client, kind, copy.metadata);
  }
  const offer = runsKueue(worker) && (await worker.client.get(workloads, { ...key, name: workloadName }));
  if (offer && isOurs(owner, offer) && unwanted.includes((await judgeByItsWorkload(services, offer, true)).judgement))
    await removeOffer(worker, offer);
}

/** Each lease runs from `clockMs`, which must have been read on the worker before it was last seen to be in reach. */
export async function renewRunLeases({ client }: Worker, copies: readonly Job[], clockMs: number): Promise<void> {
  await inParallel(copies, WRITES_AT_ONCE, async ({ kind, object }) => {
    const next = kind.outcome(object) ? undefined : renewed(object, clockMs);
    const patch = next && mergePatch(object, next);
    // Not on condition of the version: a busy Job's moves all the time, and a late renewal only shortens the lease.
    const target = { ...object.metadata, resourceVersion: "" };
    if (patch) await ignoring([404, 409, 422], client.patch(resourceOf(kind), target, patch));
  });
}
