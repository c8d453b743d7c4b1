import { type Workload, workloads } from "../api/kueue/workload.ts";
import type { ObjectMeta } from "../api/meta.ts";
import { KUEUE, MARK } from "../api/names.ts";
import type { Job } from "../jobs/job.ts";
import { JOB_KINDS, resourceOf } from "../jobs/kinds.ts";
import { systemNamespaces } from "../jobs/managed-namespaces.ts";
import { ignoring } from "../kube/errors.ts";
import { all } from "../runtime/parallel.ts";
import type { ManagerAccess } from "../runtime/services.ts";
import { UNFINISHED } from "../workloads/store.ts";

export interface Inventory {
  /** The queued jobs on the manager. */
  readonly jobs: readonly Job[];
  readonly unfinished: readonly Workload[];
  readonly finished: readonly ObjectMeta[];
}

/** The queued jobs of every kind that the manager serves. */
export async function listQueuedJobs({ manager, parameters }: ManagerAccess): Promise<Job[]> {
  const fieldSelector = systemNamespaces(parameters.namespace)
    .map((name) => `metadata.namespace!=${name}`)
    .join();
  const listed = JOB_KINDS.map(async (kind) => {
    const list = (labelSelector: string) =>
      ignoring([404], manager.list(resourceOf(kind), { labelSelector, fieldSelector }));
    const named = await list(KUEUE.queueName);
    const unnamed = named && (await list(`${MARK.managed},!${KUEUE.queueName}`));
    return [...(named?.items ?? []), ...(unnamed?.items ?? [])].map((object): Job => ({ kind, object }));
  });
  return (await all(listed)).flat();
}

export async function readInventory(access: ManagerAccess): Promise<Inventory> {
  const [jobs, unfinished, finished] = await all([
    listQueuedJobs(access),
    access.manager.list(workloads, { labelSelector: UNFINISHED }),
    access.manager.listMetadata(workloads, { labelSelector: MARK.finished }),
  ]);
  return { jobs, unfinished: unfinished.items, finished };
}
