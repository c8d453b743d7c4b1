import { all } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import type { ObjectMeta } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import type { Job } from "../../model/jobs/job.ts";
import { JOB_KINDS, resourceOf } from "../../model/jobs/kinds.ts";
import { systemNamespaces } from "../../model/jobs/managed-namespaces.ts";
import { UNFINISHED } from "../../model/workload/phase.ts";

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
