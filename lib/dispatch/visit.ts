import { type Workload, workloads } from "../api/kueue/workload.ts";
import { isBeingDeleted, type KubeObject, type ObjectKey } from "../api/meta.ts";
import type { Worker } from "../clusters/connect.ts";
import type { Job } from "../jobs/job.ts";
import type { JobKind } from "../jobs/job-kind.ts";
import { resourceOf } from "../jobs/kinds.ts";
import { ignoring } from "../kube/errors.ts";
import type { Location } from "../kube/paths.ts";
import { pollUntil } from "../runtime/poll.ts";
import type { Services } from "../runtime/services.ts";
import { closed } from "../workloads/store.ts";
import { dropFinalizer, hasFinalizer } from "./finalizer.ts";
import { type Judgement, judge } from "./judge.ts";
import { isOurs, type Owner, stampOn } from "./stamp.ts";

/** One job's business on one worker. */
export interface Visit {
  readonly services: Services;
  readonly owner: Owner;
  readonly worker: Worker;
  readonly kind: JobKind;
  /** The job's name, which is also its copy's. */
  readonly key: ObjectKey;
}

// Pods that take longer to go are reported by the change hook, or found by the next poll.
const REMOVAL_WAIT_MS = 1500;

export async function readCopy({ worker, kind, key }: Visit): Promise<Job | undefined> {
  const object = await worker.client.get(resourceOf(kind), key);
  return object && { kind, object };
}

export const runsKueue = (worker: Worker): boolean => worker.record?.status?.protocol === "Kueue";

/** In the foreground, so that the object outlasts its pods, and only if it is still as it was read. */
export async function remove(worker: Worker, location: Location, object: KubeObject): Promise<void> {
  // Someone else's deletion may be in the background. While the finalizer holds the object, that can still be changed.
  if (isBeingDeleted(object) && !hasFinalizer(object)) return;
  await worker.client.delete(location, object.metadata, "Foreground");
  await dropFinalizer(worker.client, location, object.metadata);
}

export async function removeAndWait({ worker, kind }: Visit, { object }: Job): Promise<boolean> {
  await remove(worker, kind, object);
  return pollUntil(
    REMOVAL_WAIT_MS,
    async () => (await worker.client.getMetadata(kind, object.metadata))?.uid !== object.metadata.uid,
  );
}

/** Deletes the Workload that stands for a job on a Kueue worker. That Kueue drops its finalizer only for a job it still sees. */
export async function removeOffer(worker: Worker, offer: Workload): Promise<void> {
  const target = { ...offer.metadata, resourceVersion: "" };
  await worker.client.delete(workloads, target);
  const { finalizers } = closed(offer).metadata;
  if (finalizers?.length === offer.metadata.finalizers?.length) return;
  await ignoring([404, 409, 422], worker.client.patch(workloads, target, { metadata: { finalizers } }));
}

/** Reads the Workload that an object's stamp names, now that the object has been read, and judges the object by it. */
export async function judgeByItsWorkload(
  services: Services,
  object: KubeObject,
  hasEnded: boolean,
): Promise<Judgement> {
  const name = stampOn(object).workloadName;
  const workload = name
    ? await services.manager.get(workloads, { namespace: object.metadata.namespace, name })
    : undefined;
  return judge(object, workload, { hasEnded, keepFinishedMs: services.parameters.keepFinished, nowMs: Date.now() });
}

/** Takes a Workload's superfluous copy and offer off one worker. */
export async function tidy(visit: Visit, workloadName: string, unwanted: readonly Judgement[] = ["superfluous"]) {
  const { services, owner, worker } = visit;
  const copy = await readCopy(visit);
  if (copy && isOurs(owner, copy.object)) {
    const hasEnded = copy.kind.outcome(copy.object) !== undefined;
    const judgement = await judgeByItsWorkload(services, copy.object, hasEnded);
    if (unwanted.includes(judgement)) await remove(worker, copy.kind, copy.object);
    else if (judgement === "retained") await dropFinalizer(worker.client, copy.kind, copy.object.metadata);
  }
  const offer =
    runsKueue(worker) && (await worker.client.get(workloads, { namespace: visit.key.namespace, name: workloadName }));
  if (offer && isOurs(owner, offer) && unwanted.includes(await judgeByItsWorkload(services, offer, true))) {
    await removeOffer(worker, offer);
  }
}
