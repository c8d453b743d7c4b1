import { createPatch } from "rfc6902";
import { all } from "../../clients/async.ts";
import { readConfiguration } from "../../clients/manager/control.ts";
import { isPartOfQueuedJob, withRuntime } from "../../clients/manager/jobs.ts";
import { readRoute } from "../../clients/manager/queues.ts";
import { runsVolcano } from "../../clients/manager/volcano.ts";
import { namespaces } from "../../model/api/core.ts";
import { localQueues } from "../../model/api/kueue.ts";
import { controllerOf, type KubeObject } from "../../model/api/meta.ts";
import { KUEUE, MARK, OPTION } from "../../model/api/names.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { DEFAULT_QUEUE, VOLCANO } from "../../model/api/volcano.ts";
import { leaseSeconds, SHORTEST_SAFE_LEASE_SECONDS } from "../../model/copies/run-lease.ts";
import { valueAt, withValueAt } from "../../model/jobs/field-path.ts";
import { homeOfJob, type Job, makesJobs, managedByOf, mayStayUndecided, queueNameOf } from "../../model/jobs/job.ts";
import { kindName } from "../../model/jobs/job-kind.ts";
import { optionProblem, unsupportedFeatures, whyUnqueueable } from "../../model/jobs/job-problems.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { volcanoJob } from "../../model/jobs/kinds/volcano-job.ts";
import { jobObject, kindNamed, kindOfOwner } from "../../model/jobs/kinds.ts";
import { managesAllJobsIn } from "../../model/jobs/managed-namespaces.ts";
import { podSetsOf } from "../../model/jobs/pod-sets.ts";
import { optionOf, type Route } from "../../model/jobs/route.ts";
import { type AdmissionRequest, type Answer, allow, deny } from "../../model/webhooks/review.ts";
import { judge, ownerLabels, type Submitter, unqueueable, withSubmitter } from "./judge.ts";
import { whyFull } from "./limit.ts";
import { chooseVolcanoQueue, closedQueueRefusal } from "./volcano-queue.ts";

type Choice =
  | { readonly kind: "queue"; readonly name: string | undefined; readonly dispatches?: boolean }
  | { readonly kind: "refused"; readonly message: string }
  | { readonly kind: "none" };

function annotationsOf({ kind, object }: Job) {
  try {
    const templates = kind.podGroups(object).map(({ template }) => valueAt(object, [...template, "metadata"]));
    return [object.metadata, ...templates.map((each) => jobObject.shape.metadata.safeParse(each).data)].map(
      (each) => each?.annotations,
    );
  } catch {
    return [object.metadata.annotations]; // If it turns out to be queued, `whyUnqueueable` says what is wrong with it.
  }
}

async function chooseQueue(access: Submitter, namespace: string, job: Job): Promise<Choice> {
  const named = queueNameOf(job.object);
  if (named) return { kind: "queue", name: named };
  if (access.worker) return { kind: "none" };
  const isVolcanos = job.kind === volcanoJob && !(await runsVolcano(access.manager));
  const stated = isVolcanos
    ? [{ [VOLCANO.queueName]: String(job.object.spec.queue ?? DEFAULT_QUEUE) }]
    : annotationsOf(job);
  const volcano = job.kind === volcanoJob && !isVolcanos ? undefined : await chooseVolcanoQueue(access, stated);
  if (volcano && volcano.kind !== "none") return volcano;
  // It could not run here, so it is queued only if it asks to be.
  if (job.kind.withHold) return { kind: "none" };
  const [fallback, configuration] = await all([
    access.manager.getMetadata(localQueues, { namespace, name: "default" }),
    readConfiguration(access),
  ]);
  if (fallback) return { kind: "queue", name: "default" };
  if (!configuration.manageJobsWithoutQueueName) return { kind: "none" };
  const metadata = await access.manager.getMetadata(namespaces, { name: namespace });
  const isManaged = metadata && managesAllJobsIn({ metadata }, configuration, access.parameters.namespace);
  return isManaged ? { kind: "queue", name: undefined } : { kind: "none" };
}

/** The job as it is to be stored. */
async function held(
  from: Submitter,
  job: Job,
  namespace: string,
  queue: string | undefined,
  dispatches: boolean,
): Promise<Job> {
  const { kind } = job;
  const own = queue ? { [KUEUE.queueName]: queue } : { [MARK.managed]: "true" };
  // It may be the saved manifest of a job that has run.
  const { [MARK.finished]: _ended, ...given } = job.object.metadata.labels ?? {};
  const labels = { ...given, ...own, ...(await ownerLabels(from)) };
  const noted = from.worker ? job.object : await withRuntime(from.manager, job, namespace);
  const labelled = withValueAt(noted, ["metadata", "labels"], labels);
  const object =
    dispatches && kind.managedBy && !managedByOf(job)
      ? withValueAt(labelled, kind.managedBy, KUEUE.multiKueue)
      : labelled;
  // Only a copy is ever held in another way than by the field itself.
  return { ...job, object: withValueAt(object, kind.suspend, kind.withHold ? "true" : true) };
}

async function whyRefused(from: Submitter, job: Job): Promise<string | undefined> {
  if (from.worker && managedByOf(job)) return "it runs on the worker where it is made, so it must have no managedBy";
  if (job.kind === volcanoJob && !from.worker && (await runsVolcano(from.manager)))
    return "this cluster's own Volcano would run it as well as a worker's";
  return awaitsRuntime(job) ? optionProblem(job.object) : whyUnqueueable(job);
}

/** `reconcile-job` reads it then. */
const awaitsRuntime = ({ kind, object }: Job): boolean => kind.runtime !== undefined && !kind.runtime.isNoted(object);

function leaseWarnings(job: Job, route: Route): string[] {
  const lease = leaseSeconds(optionOf(OPTION.runLease, job.object, route));
  if (lease && job.kind !== batchJob) return [`${OPTION.runLease} has no effect on a ${job.kind.kind}.`];
  return lease && lease < SHORTEST_SAFE_LEASE_SECONDS
    ? [`${OPTION.runLease} is renewed each minute. Under ${SHORTEST_SAFE_LEASE_SECONDS}s it can stop a healthy job.`]
    : [];
}

async function enqueue(
  from: Submitter,
  request: AdmissionRequest,
  written: Job,
  choice: Extract<Choice, { kind: "queue" }>,
): Promise<Answer> {
  const [queue, namespace, home] = [choice.name, request.namespace ?? "", homeOfJob(written)];
  const route = await readRoute(from.manager, namespace, queue);
  const isUndecided =
    Boolean(route.missing) && !route.dispatchCheck && choice.dispatches === undefined && mayStayUndecided(written);
  const dispatches = !home && !isUndecided && (choice.dispatches ?? route.dispatches);
  const job = await held(from, written, namespace, queue, dispatches);
  const refusal = (await whyRefused(from, job)) ?? (await whyFull(from, route));
  if (refusal) return unqueueable(job.kind.kind, refusal);
  // A Volcano Queue that was read just now is more current than its projection.
  const closed = choice.dispatches === undefined && route.clusterQueue && closedQueueRefusal(route.clusterQueue);
  if (closed) return deny(closed);
  const podSets = awaitsRuntime(job) ? [] : podSetsOf(job);
  const { problem, warnings } = await judge(from, { namespace, object: job.object, podSets, route, home });
  if (problem) return unqueueable(job.kind.kind, problem);

  if (!awaitsRuntime(job)) warnings.push(...unsupportedFeatures(job));
  else if (!from.worker) warnings.push(`It will wait, since ${whyUnqueueable(job)}.`);
  if (dispatches) warnings.push(...leaseWarnings(job, route));
  const assumption = isUndecided
    ? "If it then runs on a worker, this Job shows as suspended until it ends"
    : `It is set to run ${dispatches ? "on a worker" : "on this cluster"}, and must be submitted again if that queue does not`;
  if (!queue)
    warnings.push(`Every job in this namespace needs a queue. This one waits for the label ${KUEUE.queueName}.`);
  else if (route.missing && choice.dispatches === undefined)
    warnings.push(`${route.missing} does not exist yet. The job waits for it. ${assumption}.`);
  const { labels } = job.object.metadata;
  const { annotations } = withValueAt(
    job.object,
    ["metadata", "annotations", MARK.undecided],
    isUndecided ? "true" : undefined,
  ).metadata;
  const marked = withValueAt(
    withValueAt(request.object, ["metadata", "labels"], labels),
    ["metadata", "annotations"],
    withSubmitter(annotations, request),
  );
  return { allowed: true, patch: createPatch(request.object, { ...marked, spec: job.object.spec }), warnings };
}

/** A worker's jobs cannot be read from here, so there an owner of a kind that makes jobs is taken at its word. */
async function isPart({ manager, worker }: Submitter, namespace: string, job: KubeObject): Promise<boolean> {
  if (!worker) return isPartOfQueuedJob(manager, namespace, job);
  const parent = kindOfOwner(controllerOf(job));
  return parent !== undefined && makesJobs(parent);
}

/** Suspends a job that is to be queued, and hands it to Berth if its queue dispatches. */
export async function mutateJob(from: Submitter, request: AdmissionRequest): Promise<Answer> {
  const kind = kindNamed(kindName(request.kind));
  if (!kind || request.operation !== "CREATE") return allow;
  const parsed = jobObject.safeParse(request.object);
  if (!parsed.success) return deny(`This is not a ${kind.kind}: ${describeProblems(parsed.error)}`);
  const job = { kind, object: parsed.data, home: from.worker };
  const namespace = request.namespace ?? "";
  if (await isPart(from, namespace, job.object)) return allow;

  const choice = await chooseQueue(from, namespace, job);
  if (choice.kind === "none") return allow;
  return choice.kind === "refused" ? deny(choice.message) : enqueue(from, request, job, choice);
}
