import { createPatch } from "rfc6902";
import { all } from "../../clients/async.ts";
import { readConfiguration } from "../../clients/manager/control.ts";
import { isPartOfQueuedJob } from "../../clients/manager/jobs.ts";
import { readRoute } from "../../clients/manager/queues.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { namespaces } from "../../model/api/core.ts";
import { localQueues } from "../../model/api/kueue.ts";
import { KUEUE, MARK, OPTION } from "../../model/api/names.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { leaseSeconds, SHORTEST_SAFE_LEASE_SECONDS } from "../../model/copies/run-lease.ts";
import { valueAt, withValueAt } from "../../model/jobs/field-path.ts";
import { type Job, managedByOf, queueNameOf } from "../../model/jobs/job.ts";
import { type FieldPath, kindName } from "../../model/jobs/job-kind.ts";
import { unsupportedFeatures, whyUnqueueable } from "../../model/jobs/job-problems.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { jobObject, kindNamed } from "../../model/jobs/kinds.ts";
import { managesAllJobsIn } from "../../model/jobs/managed-namespaces.ts";
import { podSetsOf } from "../../model/jobs/pod-sets.ts";
import { optionOf } from "../../model/jobs/route.ts";
import { type AdmissionRequest, type Answer, allow, deny } from "../../model/webhooks/review.ts";
import { judgeTopology } from "./topology.ts";
import { chooseVolcanoQueue, closedQueueRefusal } from "./volcano-queue.ts";

type Setting = readonly [path: FieldPath, value: unknown];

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

async function chooseQueue(access: ManagerAccess, namespace: string, job: Job): Promise<Choice> {
  const named = queueNameOf(job.object);
  if (named) return { kind: "queue", name: named };
  const volcano = await chooseVolcanoQueue(access, annotationsOf(job));
  if (volcano.kind !== "none") return volcano;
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

const unqueueable = ({ kind }: Job, problem: string): Answer =>
  deny(`This ${kind.kind} cannot be queued: ${problem.replace(/\.$/, "")}.`);

async function enqueue(
  access: ManagerAccess,
  request: AdmissionRequest,
  job: Job,
  choice: Extract<Choice, { kind: "queue" }>,
): Promise<Answer> {
  const queue = choice.name;
  const route = await readRoute(access.manager, request.namespace ?? "", queue);
  // A Volcano Queue that was read just now is more current than its projection.
  const closed = choice.dispatches === undefined && route.clusterQueue && closedQueueRefusal(route.clusterQueue);
  if (closed) return deny(closed);
  const topology = await judgeTopology(access.manager, podSetsOf(job), route.clusterQueue);
  if (topology.problem) return unqueueable(job, topology.problem);

  const label: Setting = queue
    ? [["metadata", "labels", KUEUE.queueName], queue]
    : [["metadata", "labels", MARK.managed], "true"];
  const settings: Setting[] = [label, [job.kind.suspend, true]];
  const dispatches = choice.dispatches ?? route.dispatches;
  if (dispatches && !managedByOf(job)) settings.push([job.kind.managedBy, KUEUE.multiKueue]);

  const warnings = unsupportedFeatures(job);
  if (topology.warning) warnings.push(topology.warning);
  const lease = dispatches && leaseSeconds(optionOf(OPTION.runLease, job.object, route));
  if (lease && job.kind !== batchJob) warnings.push(`${OPTION.runLease} has no effect on a ${job.kind.kind}.`);
  else if (lease && lease < SHORTEST_SAFE_LEASE_SECONDS)
    warnings.push(
      `${OPTION.runLease} is renewed each minute. Under ${SHORTEST_SAFE_LEASE_SECONDS}s it can stop a healthy job.`,
    );
  const assumption = dispatches ? "on a worker" : "on this cluster";
  if (!queue)
    warnings.push(`Every job in this namespace needs a queue. This one waits for the label ${KUEUE.queueName}.`);
  else if (route.missing && choice.dispatches === undefined)
    warnings.push(`${route.missing} does not exist yet. The job waits for it, and is set to run ${assumption}.`);
  const queued = settings.reduce((next, [path, value]) => withValueAt(next, path, value), request.object);
  return { allowed: true, patch: createPatch(request.object, queued), warnings };
}

/** Suspends a job that is to be queued, and hands it to Berth if its queue dispatches. */
export async function mutateJob(access: ManagerAccess, request: AdmissionRequest): Promise<Answer> {
  const kind = kindNamed(kindName(request.kind));
  if (!kind || request.operation !== "CREATE") return allow;
  const parsed = jobObject.safeParse(request.object);
  if (!parsed.success) return deny(`This is not a ${kind.kind}: ${describeProblems(parsed.error)}`);
  const job = { kind, object: parsed.data };
  const namespace = request.namespace ?? "";
  if (await isPartOfQueuedJob(access.manager, namespace, job.object)) return allow;

  const choice = await chooseQueue(access, namespace, job);
  if (choice.kind === "none") return allow;
  if (choice.kind === "refused") return deny(choice.message);
  const problem = whyUnqueueable(job);
  return problem ? unqueueable(job, problem) : enqueue(access, request, job, choice);
}
