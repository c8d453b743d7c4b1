import type { Pod } from "../../model/api/core.ts";
import type { ObjectMeta, Resource } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { outlinesOf } from "../../model/api/outline.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import type { Job } from "../../model/jobs/job.ts";
import type { JobObject } from "../../model/jobs/job-kind.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { JOB_KINDS, resourceOf } from "../../model/jobs/kinds.ts";
import { systemNamespaces } from "../../model/jobs/managed-namespaces.ts";
import { madeOn } from "../../model/workload/home.ts";
import { UNFINISHED } from "../../model/workload/phase.ts";
import { all } from "../async.ts";
import type { KubeClient, ListOptions } from "../kube/client.ts";
import { ofServedGroups } from "../kube/discovery.ts";
import { ignoring } from "../kube/errors.ts";
import { listAgain } from "../kube/mirror.ts";
import type { ManagerAccess } from "../services.ts";
import { homeClient } from "../services.ts";
import { managerUid } from "./control.ts";
import { listQueuedPods } from "./pods.ts";
import { listUnfinished } from "./unfinished.ts";

/** What users have made on the manager or on one worker, and the Workloads that may be for it. Jobs and Workloads are outlines. */
export interface Inventory {
  /** That worker. */
  readonly home?: string | undefined;
  /** On the manager, without those that are labelled finished. */
  readonly jobs: readonly Job[];
  readonly pods?: readonly Pod[];
  readonly unfinished: readonly Workload[];
  /** On the manager, only those that no job owns. Kubernetes' collector sees to the others. */
  readonly finished: readonly ObjectMeta[];
}

type ListJobs = (client: KubeClient, resource: Resource<JobObject>, options: ListOptions) => Promise<JobObject[]>;

const whole: ListJobs = async (client, resource, options) => (await client.list(resource, options)).items;
const outlines: ListJobs = (client, resource, options) => whole(client, outlinesOf(resource), options);
const unfinishedOutlines: ListJobs = (client, resource, options) =>
  listAgain(client, outlinesOf(resource), { ...options, labelSelector: `${options.labelSelector},${UNFINISHED}` });

/** The queued jobs of every kind that the home serves. */
export async function listQueuedJobs(access: ManagerAccess, list = whole): Promise<Job[]> {
  const [client, home] = [homeClient(access), access.home?.name];
  const fieldSelector = systemNamespaces(access.parameters.namespace)
    .map((name) => `metadata.namespace!=${name}`)
    .join();
  const selectors = home
    ? [`${KUEUE.queueName},${MARK.manager}=${await managerUid(access)}`]
    : [KUEUE.queueName, `${MARK.managed},!${KUEUE.queueName}`];
  const listed = (await ofServedGroups(client, JOB_KINDS)).flatMap((kind) =>
    selectors.map(async (labelSelector) => {
      // Roles that Git applies may be a release behind, and lack a kind.
      const listing = list(client, resourceOf(kind), { labelSelector, fieldSelector });
      const found = await ignoring(kind === batchJob ? [] : [403, 404], listing);
      return found?.map((object): Job => ({ kind, object, home })) ?? [];
    }),
  );
  return (await all(listed)).flat();
}

/** The part of an inventory that says which jobs wait for a function. */
export async function readUnfinished(access: ManagerAccess): Promise<Inventory> {
  const home = access.home?.name;
  const [jobs, unfinished] = await all([
    listQueuedJobs(access, home ? outlines : unfinishedOutlines),
    listUnfinished(access.manager, home && madeOn(home)),
  ]);
  return { home, jobs, unfinished, finished: [] };
}

export async function readInventory(access: ManagerAccess): Promise<Inventory> {
  const labelSelector = `${MARK.finished},${access.home ? madeOn(access.home.name) : `!${KUEUE.jobUid}`}`;
  const [live, pods, finished] = await all([
    readUnfinished(access),
    listQueuedPods(access),
    access.manager.listMetadata(workloads, { labelSelector }),
  ]);
  return { ...live, pods, finished };
}
