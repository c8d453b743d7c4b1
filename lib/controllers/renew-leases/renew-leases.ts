import { all, inParallel } from "../../clients/async.ts";
import { retrying, retryingBriefly } from "../../clients/kube/retry.ts";
import { ownerOf } from "../../clients/manager/control.ts";
import { log, type Services } from "../../clients/services.ts";
import { connectWorker, readVersion } from "../../clients/worker/connect.ts";
import { renewRunLeases } from "../../clients/worker/copies.ts";
import { workerClusters } from "../../model/api/berth.ts";
import { multiKueueClusters } from "../../model/api/kueue.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { messageOf } from "../../model/api/problems.ts";
import { isOursFor, type Owner } from "../../model/copies/copy.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { resourceOf } from "../../model/jobs/kinds.ts";

// Renewals have a schedule and a function of their own, so that no event and no survey can delay them.

const WORKERS_AT_ONCE = 25;
const LIST_DEADLINE_MS = 20_000;

async function renewOn(services: Services, owner: Owner, name: string): Promise<void> {
  const worker = await connectWorker(services, name);
  if (worker.kind !== "connected" || worker.record?.status?.lostSince) return;
  const labelSelector = `${KUEUE.origin}=${owner.origin},${MARK.leased}`;
  const { items } = await worker.client.list(resourceOf(batchJob), { labelSelector, withinMs: LIST_DEADLINE_MS });
  const copies = items
    .filter((object) => isOursFor(owner, object, name) && !batchJob.outcome(object))
    .map((object) => ({ kind: batchJob, object }));
  if (!copies.length) return;
  const { clockMs } = await readVersion(worker.client);
  // The wait for a lost worker counts from `lostSince`, so no lease may start after it.
  if ((await services.manager.get(workerClusters, { name }))?.status?.lostSince) return;
  await renewRunLeases(worker, copies, clockMs);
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
