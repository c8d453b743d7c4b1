import { all } from "../../clients/async.ts";
import { readRoute } from "../../clients/manager/queues.ts";
import type { Services } from "../../clients/services.ts";
import { ifReconfigured, reachableWorker, reportFailedContact, type Worker } from "../../clients/worker/connect.ts";
import { missingOn } from "../../clients/worker/dependencies.ts";
import { multiKueueConfigs } from "../../model/api/kueue.ts";
import { KUEUE } from "../../model/api/names.ts";
import type { Workload } from "../../model/api/workload.ts";
import { type Job, managedByOf } from "../../model/jobs/job.ts";
import { stored } from "../../model/workload/stored-state.ts";

// A worker that is slow to answer must not hold up the job. Dispatch asks again before it makes a copy.
const DEADLINE_MS = 1000;
const MAX_NAMED = 5;

function clustersOf(
  { manager }: Services,
  { metadata: { namespace = "" }, spec }: Workload,
): Promise<readonly string[]> {
  const lifetimeMs = (names: readonly string[]) => (names.length ? 5000 : 0);
  return manager.cache.get(`clusters ${namespace}/${spec.queueName}`, lifetimeMs, async () => {
    const name = (await readRoute(manager, namespace, spec.queueName)).dispatchCheck?.spec.parameters?.name;
    return (name && (await manager.get(multiKueueConfigs, { name }))?.spec.clusters) || [];
  });
}

async function lookOn(services: Services, job: Job, cluster: string): Promise<string[]> {
  const worker = await reachableWorker(services, cluster);
  if (worker.kind !== "connected") return [];
  const look = ({ client, ...rest }: Worker) =>
    missingOn({ ...rest, client: client.with({ deadlineMs: DEADLINE_MS }) }, services.manager, job);
  try {
    const missing = await look(worker);
    const current = missing.length ? await ifReconfigured(services, worker) : undefined;
    return current ? await look(current) : missing;
  } catch {
    await reportFailedContact(services, cluster);
    return [];
  }
}

/** Notes on the Workload what each worker lacks, so that placement leaves those out and nobody is evicted in vain. */
export async function withMissingObjects(services: Services, job: Job, workload: Workload): Promise<Workload> {
  if (managedByOf(job) !== KUEUE.multiKueue) return workload;
  const clusters = await clustersOf(services, workload);
  const found = await all(
    clusters.map(async (name) => [name, (await lookOn(services, job, name)).slice(0, MAX_NAMED)] as const),
  );
  return stored.missingObjects.write(workload, Object.fromEntries(found.filter(([, missing]) => missing.length)));
}
