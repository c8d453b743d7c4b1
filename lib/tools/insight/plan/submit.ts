import { applyPatch, type Operation } from "rfc6902";
import { isPartOfQueuedJob, withClaims } from "../../../clients/manager/jobs.ts";
import { readPriority } from "../../../clients/manager/queues.ts";
import { mutateJob } from "../../../controllers/mutate-job/mutate-job.ts";
import { controllerOf, type KubeObject, type ResourceType } from "../../../model/api/meta.ts";
import { KUEUE } from "../../../model/api/names.ts";
import type { Parameters } from "../../../model/api/parameters.ts";
import { type Workload, workloads } from "../../../model/api/workload.ts";
import { isQueued, type Job, prebuiltWorkloadOf, workloadNameOf } from "../../../model/jobs/job.ts";
import type { JobKind } from "../../../model/jobs/job-kind.ts";
import { whyUnqueueable } from "../../../model/jobs/job-problems.ts";
import { resourceOf } from "../../../model/jobs/kinds.ts";
import { systemNamespaces } from "../../../model/jobs/managed-namespaces.ts";
import { hasOutdatedPriority, inStepWith, newWorkloadFor, ownedBy } from "../../../model/jobs/workload-for.ts";
import type { AdmissionRequest } from "../../../model/webhooks/review.ts";
import type { Entry } from "./manifests.ts";
import type { ManifestStore } from "./store.ts";

export type Submission =
  | { readonly kind: "queued"; readonly workloads: readonly Workload[]; readonly warnings: readonly string[] }
  | { readonly kind: "refused" | "notQueued"; readonly message: string }
  /** It has ended, or its pods are counted in the job above it. */
  | { readonly kind: "none" };

export function patched<T>(object: T, operation: Operation): T {
  const next = structuredClone(object);
  applyPatch(next, [operation]);
  return next;
}

async function workloadOf(store: ManifestStore, job: Job, stored: Workload | undefined): Promise<Workload> {
  if (stored && prebuiltWorkloadOf(job.object)) return controllerOf(stored) ? stored : ownedBy(job, stored);
  const current = stored ? inStepWith(job, stored) : newWorkloadFor(job, 0);
  const workload = stored ? current : await withClaims(store, current);
  if (stored && !hasOutdatedPriority(job, stored)) return workload;
  return { ...workload, spec: { ...workload.spec, ...(await readPriority(store, job)) } };
}

/** Does for a job what mutate-job and reconcile-job would. */
export async function submit(
  store: ManifestStore,
  parameters: Parameters,
  kind: JobKind,
  entry: Entry,
): Promise<Submission> {
  const resource = resourceOf(kind);
  const { namespace = "" } = entry.object.metadata;
  const object = store.find(resource, entry.object.metadata);
  if (!object || kind.outcome(object) || (await isPartOfQueuedJob(store, namespace, object))) return { kind: "none" };
  if (systemNamespaces(parameters.namespace).includes(namespace))
    return { kind: "notQueued", message: `Berth holds up no job in namespace ${namespace}.` };

  const stored = store.find(workloads, { namespace, name: workloadNameOf({ kind, object }) });
  const answer = await mutateJob({ manager: store, parameters }, creationOf(resource, object));
  // A job that is on the manager already is not put before the webhook again.
  const isStored = entry.object.metadata.uid !== "";
  if (!answer.allowed && !(isStored && stored)) return { kind: "refused", message: answer.message };
  const job = { kind, object: answer.allowed && !isStored ? (answer.patch ?? []).reduce(patched, object) : object };
  store.put(resource, job.object);
  if (!isQueued(job.object))
    return { kind: "notQueued", message: `It has no label ${KUEUE.queueName}, so it runs without Berth.` };
  const prebuilt = prebuiltWorkloadOf(job.object);
  if (prebuilt && !stored) return { kind: "notQueued", message: `It waits for its prebuilt Workload ${prebuilt}.` };
  const problem = stored ? undefined : whyUnqueueable(job);
  if (problem) return { kind: "notQueued", message: `It waits, since ${problem}.` };
  const workload = store.put(workloads, await workloadOf(store, job, stored));
  return {
    kind: "queued",
    workloads: [workload],
    warnings: answer.allowed && !isStored ? (answer.warnings ?? []) : [],
  };
}

/** What an API server would ask a webhook about a new object. */
export function creationOf({ group, version, kind, plural }: ResourceType, object: KubeObject): AdmissionRequest {
  const { name, namespace } = object.metadata;
  const type = { kind: { group, version, kind }, resource: { group, version, resource: plural } };
  return { uid: "plan", ...type, name, namespace, operation: "CREATE", object };
}
