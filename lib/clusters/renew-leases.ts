import { workerClusters } from "../api/berth/worker-cluster.ts";
import { multiKueueClusters } from "../api/kueue/multikueue.ts";
import { KUEUE, MARK } from "../api/names.ts";
import { messageOf } from "../api/problems.ts";
import { renewed } from "../dispatch/run-lease.ts";
import { isOurs, type Owner, ownerOf, stampOn } from "../dispatch/stamp.ts";
import type { Job } from "../jobs/job.ts";
import { batchJob } from "../jobs/kinds/batch-job.ts";
import { resourceOf } from "../jobs/kinds.ts";
import { ignoring } from "../kube/errors.ts";
import { mergePatch } from "../kube/merge-patch.ts";
import { retrying, retryingBriefly } from "../kube/retry.ts";
import { log } from "../runtime/log.ts";
import { all, inParallel } from "../runtime/parallel.ts";
import type { Services } from "../runtime/services.ts";
import { connectWorker, type Worker } from "./connect.ts";
import { readVersion } from "./inspect.ts";

// Renewals have a schedule and a function of their own, so that no event and no survey can delay them.

const WORKERS_AT_ONCE = 25;
const WRITES_AT_ONCE = 8;
const LIST_DEADLINE_MS = 20_000;

export const lacksLeaseLabel = ({ object }: Job): boolean => object.metadata.labels?.[MARK.leased] === undefined;

/** Each lease runs from `clockMs`, which must have been read on the worker before it was last seen to be in reach. */
export async function renew({ client }: Worker, copies: readonly Job[], clockMs: number): Promise<void> {
  await inParallel(copies, WRITES_AT_ONCE, async ({ kind, object }) => {
    const next = kind.outcome(object) ? undefined : renewed(object, clockMs);
    const patch = next && mergePatch(object, next);
    // Not on condition of the version: a busy Job's moves all the time, and a late renewal only shortens the lease.
    const target = { ...object.metadata, resourceVersion: "" };
    if (patch) await ignoring([404, 409, 422], client.patch(resourceOf(kind), target, patch));
  });
}

async function renewOn(services: Services, owner: Owner, name: string): Promise<void> {
  const worker = await connectWorker(services, name);
  if (worker.kind !== "connected" || worker.record?.status?.lostSince) return;
  const labelSelector = `${KUEUE.origin}=${owner.origin},${MARK.leased}`;
  const { items } = await worker.client.list(resourceOf(batchJob), { labelSelector, withinMs: LIST_DEADLINE_MS });
  const copies = items
    .filter((object) => isOurs(owner, object) && stampOn(object).cluster === name && !batchJob.outcome(object))
    .map((object) => ({ kind: batchJob, object }));
  if (!copies.length) return;
  const { clockMs } = await readVersion(worker.client);
  // The wait for a lost worker counts from `lostSince`, so no lease may start after it.
  if ((await services.manager.get(workerClusters, { name }))?.status?.lostSince) return;
  await renew(worker, copies, clockMs);
}

/** Extends the run lease of every leased copy on every worker that is in reach. */
export async function renewLeases(services: Services): Promise<void> {
  const [clusters, owner] = await retrying(services.remainingMs, () =>
    all([services.manager.listMetadata(multiKueueClusters), ownerOf(services)]),
  );
  await inParallel(clusters, WORKERS_AT_ONCE, ({ name }) =>
    retryingBriefly(() => renewOn(services, owner, name)).catch((error: unknown) =>
      log.warn("A worker's run leases were not renewed", { cluster: name, reason: messageOf(error) }),
    ),
  );
}
