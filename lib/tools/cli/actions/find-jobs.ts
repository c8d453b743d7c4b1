import { all } from "../../../clients/async.ts";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring, isRefusal } from "../../../clients/kube/errors.ts";
import { readJob } from "../../../clients/manager/jobs.ts";
import { controllerOf } from "../../../model/api/meta.ts";
import { KUEUE, MARK } from "../../../model/api/names.ts";
import { workloadOutlines } from "../../../model/api/outline.ts";
import { type Workload, workloads } from "../../../model/api/workload.ts";
import { describeJob, isQueued, type Job, ownerUidOf, owns, workloadNameOf } from "../../../model/jobs/job.ts";
import { type JobKind, kindName } from "../../../model/jobs/job-kind.ts";
import { JOB_KINDS, resourceOf } from "../../../model/jobs/kinds.ts";
import { jobStatusOf } from "../../../scheduling/reports/jobs.ts";
import type { SelectionOptions } from "../options.ts";

/** `KIND/NAME` with the kind in lower case, or `NAME` with none. */
export function splitName(written: string): { kind: string | undefined; name: string } {
  const [first = "", second, ...rest] = written.split("/");
  if (!first || second === "" || rest.length) throw new Error(`"${written}" is neither NAME nor KIND/NAME.`);
  return second === undefined ? { kind: undefined, name: first } : { kind: first.toLowerCase(), name: second };
}

const spellings = (kind: JobKind): string[] =>
  [kind.kind, kind.plural, kindName(kind), `${kind.plural}.${kind.group}`].map((each) => each.toLowerCase());

/** A user need not be allowed to read every kind, so a refusal counts only if nothing is found. */
async function acrossKinds(kinds: readonly JobKind[], read: (kind: JobKind) => Promise<Job | Job[]>) {
  const refusals = new Map<JobKind, unknown>();
  const attempt = (kind: JobKind) =>
    read(kind).catch((error) => {
      if (!isRefusal(error, 403)) throw error;
      refusals.set(kind, error);
      return [];
    });
  const found = (await all(kinds.map(attempt))).flat();
  if (!found.length && kinds[0] && refusals.has(kinds[0])) throw refusals.get(kinds[0]);
  return found;
}

export async function findJob(manager: KubeClient, namespace: string, written: string): Promise<Job> {
  const { kind: spelt, name } = splitName(written);
  const kinds = JOB_KINDS.filter((kind) => spelt === undefined || spellings(kind).includes(spelt));
  if (!kinds.length)
    throw new Error(`${spelt} is no kind of job. Berth queues ${JOB_KINDS.map(({ kind }) => kind).join(", ")}.`);
  const found = await acrossKinds(kinds, async (kind) => (await readJob(manager, kind, { namespace, name })) ?? []);
  const [job, ...others] = withoutChildren(found.filter(({ object }) => isQueued(object)));
  if (job && !others.length) return job;
  if (job) {
    const choices = [job, ...others].map(({ kind }) => `${kind.kind.toLowerCase()}/${name}`).join(" or ");
    throw new Error(`Several jobs in ${namespace} have the name ${name}. Write ${choices}.`);
  }
  if (found[0]) throw new Error(`${describeJob(found[0])} names no queue, so Berth leaves it alone.`);
  throw new Error(`There is no job ${written} in the namespace ${namespace}.`);
}

/** The Jobs of a JobSet carry its labels, and are not queued themselves. */
function withoutChildren(jobs: readonly Job[]): Job[] {
  const uids = new Set(jobs.map(({ object }) => object.metadata.uid));
  return jobs.filter(({ object }) => !uids.has(controllerOf(object)?.uid ?? ""));
}

/** The queued jobs of one namespace, or of all. */
export async function listJobs(manager: KubeClient, namespace: string | undefined, selector?: string): Promise<Job[]> {
  const found = await acrossKinds(JOB_KINDS, async (kind) => {
    const listings = [KUEUE.queueName, `${MARK.managed}=true,!${KUEUE.queueName}`].map((queued) => {
      const labelSelector = selector ? `${queued},${selector}` : queued;
      return ignoring([404], manager.list(resourceOf(kind), { namespace, labelSelector }));
    });
    return (await all(listings)).flatMap((listing) => listing?.items.map((object) => ({ kind, object })) ?? []);
  });
  return withoutChildren(found);
}

/** The jobs that `--selector`, `--state` or `--all` select. */
export async function selectJobs(manager: KubeClient, namespace: string, options: SelectionOptions): Promise<Job[]> {
  const { selector, state: states } = options;
  const scope = options.allNamespaces ? undefined : namespace;
  const jobs = await listJobs(manager, scope, selector);
  if (!states) return jobs;
  const { items } = await manager.list(workloadOutlines, { namespace: scope });
  const inStates = items.filter((each) => states.includes(jobStatusOf(each, undefined).state));
  const uids = new Set(inStates.map(ownerUidOf));
  return jobs.filter(({ object }) => uids.has(object.metadata.uid));
}

export async function workloadOf(manager: KubeClient, job: Job): Promise<Workload | undefined> {
  const { namespace } = job.object.metadata;
  const workload = await manager.get(workloads, { namespace, name: workloadNameOf(job) });
  return workload && owns(job, workload) ? workload : undefined;
}

/** Each name is asked for in every kind. */
const MAX_LOOKUPS = 10;

/** Undefined unless each name is that of one job with a Workload. The caller then has to search, and meets any fault. */
export async function workloadsOfJobs(manager: KubeClient, namespace: string, names: readonly string[]) {
  if (names.length > MAX_LOOKUPS) return undefined;
  const lookUp = async (name: string) => workloadOf(manager, await findJob(manager, namespace, name));
  const found = await all(names.map(lookUp)).catch(() => undefined);
  if (!found?.every((each) => each !== undefined)) return undefined;
  return [...new Map(found.map((each) => [each.metadata.uid, each])).values()];
}
