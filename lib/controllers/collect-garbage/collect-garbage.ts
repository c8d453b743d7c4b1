import { all, inParallel } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { ownerOf, readControl } from "../../clients/manager/control.ts";
import { log, type Services } from "../../clients/services.ts";
import { reachableWorker, runsKueue, type Worker } from "../../clients/worker/connect.ts";
import { judgeByItsWorkload, listCopies, removeCopy, removeOffer } from "../../clients/worker/copies.ts";
import { CARRIED_KINDS, carries, usedBy } from "../../clients/worker/dependencies.ts";
import { deleteRequests } from "../../clients/worker/provisioning-requests.ts";
import { holdsBrake } from "../../model/api/configuration.ts";
import { claimTemplates } from "../../model/api/devices.ts";
import { multiKueueClusters } from "../../model/api/kueue.ts";
import { displayName, type KubeObject } from "../../model/api/meta.ts";
import { KUEUE, MANAGER, MARK } from "../../model/api/names.ts";
import { messageOf } from "../../model/api/problems.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { isCurrent, isOurs, isOursFor, judge, type Owner, stampOn } from "../../model/copies/copy.ts";
import { type Job, prebuiltWorkloadOf } from "../../model/jobs/job.ts";

const WORKERS_AT_ONCE = 20;
const DELETIONS_AT_ONCE = 8;
const MAX_NAMED = 10;

/** What of this origin was on one worker. */
interface OnWorker {
  readonly worker: Worker;
  readonly carried: readonly { readonly type: (typeof CARRIED_KINDS)[number]; readonly object: KubeObject }[];
  readonly copies: readonly Job[];
  readonly offers: readonly Workload[];
}

/** Carried objects are read before the copies that use them: one taken into use in between has a newer version. */
async function listOnWorker(worker: Worker, owner: Owner): Promise<OnWorker> {
  const ofOrigin = { labelSelector: `${KUEUE.origin}=${owner.origin}` };
  const carried = await all(
    CARRIED_KINDS.filter((type) => carries(worker, type)).map(async (type) => {
      // Claim templates travel without being asked for, also to a worker that has no such kind or grants no right to it.
      const found = await ignoring(
        type === claimTemplates ? [403, 404] : [],
        worker.client.listMetadata(type, ofOrigin),
      );
      return (found ?? []).map((metadata) => ({ type, object: { metadata } }));
    }),
  );
  const [{ copies, isComplete }, offers] = await all([
    listCopies(worker, owner),
    runsKueue(worker) ? ignoring([404], worker.client.list(workloads, ofOrigin)) : undefined,
  ]);
  // A copy that Berth cannot see may use any of them.
  return { worker, carried: isComplete ? carried.flat() : [], copies, offers: offers?.items ?? [] };
}

interface OnManager {
  readonly owner: Owner;
  /** Read after every worker's objects. Undefined for one that exists and cannot be read. */
  readonly workloads: ReadonlyMap<string, Workload | undefined>;
  /** The operator has asked for copies without a manager's UID to be collected too. */
  readonly takesUnmarked: boolean;
  readonly keepFinishedMs: number;
  readonly nowMs: number;
}

function isGarbage(
  object: KubeObject,
  hasEnded: boolean,
  { owner, workloads, takesUnmarked, keepFinishedMs, nowMs }: OnManager,
): boolean {
  const { namespace, name, annotations } = object.metadata;
  const key = displayName({ namespace, name: stampOn(object).workloadName ?? prebuiltWorkloadOf(object) ?? name });
  if (!isOurs(owner, object)) return takesUnmarked && !annotations?.[MARK.manager] && !workloads.has(key);
  if (workloads.has(key) && !workloads.get(key)) return false;
  const judgement = judge(object, workloads.get(key), { hasEnded, keepFinishedMs, nowMs });
  return judgement === "superfluous";
}

async function collectOn({ worker, carried, copies, offers }: OnWorker, onManager: OnManager): Promise<void> {
  const foreign = copies.filter(
    ({ object }) => !isOurs(onManager.owner, object) && !isGarbage(object, false, onManager),
  );
  if (foreign.length) {
    const names = foreign.slice(0, MAX_NAMED).map(({ object }) => displayName(object.metadata));
    log.warn("Left alone: copies of this origin that this manager did not make", {
      cluster: worker.name,
      count: foreign.length,
      names,
    });
  }
  const isUsed = usedBy(carried.length ? copies.filter((copy) => !copy.kind.outcome(copy.object)) : []);
  const deletions = [
    ...copies
      .filter((copy) => isGarbage(copy.object, copy.kind.outcome(copy.object) !== undefined, onManager))
      .map((copy) => () => removeCopy(worker, copy.kind, copy.object)),
    ...offers.filter((offer) => isGarbage(offer, true, onManager)).map((offer) => () => removeOffer(worker, offer)),
    ...carried
      .filter(({ type, object }) => isOurs(onManager.owner, object) && !isUsed(type, object.metadata))
      .map(
        ({ type, object }) =>
          () =>
            worker.client.delete(type, object.metadata),
      ),
  ];
  // One that has changed since it was read is judged again next time.
  await inParallel(deletions, DELETIONS_AT_ONCE, (deletion) => ignoring([409], deletion()));
}

const passOver = (cluster: string) => (error: unknown) =>
  log.warn("A worker was not cleaned", { cluster, reason: messageOf(error) });

/** On the manager a request is owned by its Workload, which outlives the reservation that it was made for. */
const collectRequests = (services: Services, owner: Owner) =>
  deleteRequests(services.manager, { labelSelector: `${KUEUE.origin}=${owner.origin}` }, async (object) => {
    if (!isOursFor(owner, object, MANAGER)) return false;
    const { workload } = await judgeByItsWorkload(services, object, false);
    return !workload || !isCurrent(owner, object, workload, MANAGER);
  });

/** Deletes what this manager left on workers and no longer needs. A manager that cannot be read stops it. */
export async function collectGarbage(services: Services): Promise<void> {
  const { manager, parameters } = services;
  const [control, clusters, owner] = await all([
    readControl(services),
    manager.listMetadata(multiKueueClusters),
    ownerOf(services),
  ]);
  if (holdsBrake(control)) return;
  await collectRequests(services, owner).catch(passOver(MANAGER));
  const listings: OnWorker[] = [];
  await inParallel(clusters, WORKERS_AT_ONCE, async ({ name }) => {
    const worker = await reachableWorker(services, name);
    if (worker.kind === "connected")
      await listOnWorker(worker, owner).then((listing) => listings.push(listing), passOver(name));
  });
  if (!listings.some(({ copies, offers, carried }) => copies.length + offers.length + carried.length)) return;

  const { items, unreadable } = await manager.list(workloads);
  const known = new Map<string, Workload | undefined>([
    ...items.map((each) => [displayName(each.metadata), each] as const),
    ...unreadable.map((each) => [displayName(each.metadata), undefined] as const),
  ]);
  const onManager = {
    owner,
    workloads: known,
    takesUnmarked: control?.data?.collectUnmarked === "true",
    keepFinishedMs: parameters.keepFinished,
    nowMs: services.now(),
  };
  await inParallel(listings, WORKERS_AT_ONCE, (listing) =>
    collectOn(listing, onManager).catch(passOver(listing.worker.name)),
  );
}
