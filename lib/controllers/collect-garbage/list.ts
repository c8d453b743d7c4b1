import { all, inParallel } from "../../clients/async.ts";
import { ignoring, Unreadable } from "../../clients/kube/errors.ts";
import { listUnfinished } from "../../clients/manager/unfinished.ts";
import type { Services } from "../../clients/services.ts";
import { runsKueue, type Worker } from "../../clients/worker/connect.ts";
import { listCopies } from "../../clients/worker/copies.ts";
import { CARRIED_KINDS, carries } from "../../clients/worker/dependencies.ts";
import { claimTemplates } from "../../model/api/devices.ts";
import {
  displayName,
  isBeingDeleted,
  type KubeObject,
  type ObjectKey,
  type ResourceType,
} from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { isChild, type Owner, stampOn } from "../../model/copies/copy.ts";
import { type Job, prebuiltWorkloadOf } from "../../model/jobs/job.ts";
import { resourceOf } from "../../model/jobs/kinds.ts";
import { finishedBy, UNFINISHED } from "../../model/workload/phase.ts";

// What is labelled finished is read as metadata, a page at most, unless it has expired. So the reading follows the work.

/** Of 500 objects each. What is left waits for the next run. */
const MAX_EXPIRED_PAGES = 4;
/** For more Workloads than this, a list is cheaper than a read of each. */
const MAX_SINGLE_READS = 200;
const READS_AT_ONCE = 16;

export interface Found {
  readonly type: ResourceType;
  readonly object: KubeObject;
}

/** What of this origin was on one worker. */
export interface OnWorker {
  readonly worker: Worker;
  readonly carried: readonly Found[];
  readonly copies: readonly Job[];
  /** The jobs that an operator has made for a copy. */
  readonly children: readonly Job[];
  readonly offers: readonly Workload[];
  /** Copies and offers that are labelled finished: all of them, or else those that have expired. */
  readonly finished: readonly Found[];
}

async function listFinished({ client }: Worker, type: ResourceType, origin: string, expiryMs: number) {
  const list = (selector: string, maxPages: number) =>
    client.listPartialObjects(type, { labelSelector: `${origin},${selector}`, maxPages });
  const first = await list(MARK.finished, 1);
  const { items } = first.isPartial ? await list(finishedBy(expiryMs), MAX_EXPIRED_PAGES) : first;
  return items.flatMap((object): Found[] => (isChild(object) ? [] : [{ type, object }]));
}

/** Carried objects are read before the copies that use them: one taken into use in between has a newer version. */
export async function listOnWorker(worker: Worker, owner: Owner, expiryMs: number): Promise<OnWorker> {
  const origin = `${KUEUE.origin}=${owner.origin}`;
  const carried = await all(
    CARRIED_KINDS.filter((type) => carries(worker, type)).map(async (type) => {
      // Claim templates travel without being asked for, also to a worker that has no such kind or grants no right to it.
      const listing = worker.client.listPartialObjects(type, { labelSelector: origin });
      const found = await ignoring(type === claimTemplates ? [403, 404] : [], listing);
      return found?.items.map((object) => ({ type, object })) ?? [];
    }),
  );
  const [{ kinds, copies, children, isComplete }, offers] = await all([
    listCopies(worker, owner, { narrowing: UNFINISHED }),
    runsKueue(worker)
      ? ignoring([404], worker.client.list(workloads, { labelSelector: `${origin},${UNFINISHED}` }))
      : undefined,
  ]);
  const types = [...kinds.map(resourceOf), ...(offers ? [workloads] : [])];
  const finished = (await all(types.map((type) => listFinished(worker, type, origin, expiryMs)))).flat();
  // A copy that Berth cannot see may use any of them.
  return { worker, carried: isComplete ? carried.flat() : [], copies, children, offers: offers?.items ?? [], finished };
}

export function workloadKeyOf(object: KubeObject): ObjectKey {
  const { namespace, name } = object.metadata;
  return { namespace, name: stampOn(object).workloadName ?? prebuiltWorkloadOf(object) ?? name };
}

/** Those that have expired, or whose Workload is gone. Among many finished Workloads, only expiry tells. */
export async function withoutRetained({ manager }: Services, listings: readonly OnWorker[], expiryMs: number) {
  if (!listings.some(({ finished }) => finished.length)) return listings;
  const { items, isPartial } = await manager.listPartialObjects(workloads, {
    labelSelector: MARK.finished,
    maxPages: 1,
  });
  const present = new Set(items.flatMap((each) => (isBeingDeleted(each) ? [] : each.metadata.uid)));
  const isInDoubt = ({ object }: Found) =>
    Number(object.metadata.labels?.[MARK.finished]) * 1000 <= expiryMs ||
    !(isPartial || present.has(stampOn(object).workloadUid ?? ""));
  return listings.map((each) => ({ ...each, finished: each.finished.filter(isInDoubt) }));
}

/** By name, the Workloads of these objects that exist. Undefined for one that cannot be read. */
export async function readWorkloadsOf({ manager }: Services, objects: readonly KubeObject[]) {
  const known = new Map<string, Workload | undefined>();
  const unfinished = objects.filter(({ metadata }) => metadata.labels?.[MARK.finished] === undefined);
  if (unfinished.length > MAX_SINGLE_READS)
    for (const each of await listUnfinished(manager)) known.set(displayName(each.metadata), each);
  const keys = new Map(objects.map(workloadKeyOf).map((key) => [displayName(key), key]));
  await inParallel(keys, READS_AT_ONCE, async ([name, key]) => {
    try {
      const found = known.get(name) ?? (await manager.get(workloads, key));
      if (found) known.set(name, found);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      known.set(name, undefined);
    }
  });
  return known;
}
