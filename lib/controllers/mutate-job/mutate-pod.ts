import { createPatch } from "rfc6902";
import { ignoring } from "../../clients/kube/errors.ts";
import { isPartOfQueuedJob } from "../../clients/manager/jobs.ts";
import { readRoute } from "../../clients/manager/queues.ts";
import { type Pod, pods } from "../../model/api/core.ts";
import { asLabelValue, controllerOf, type KubeObject } from "../../model/api/meta.ts";
import { KUEUE, MANAGER, MARK } from "../../model/api/names.ts";
import { gatedBy, wasStarted } from "../../model/api/pod.ts";
import { describeProblems, messageOf } from "../../model/api/problems.ts";
import { type PodSet, workloads } from "../../model/api/workload.ts";
import { isElastic } from "../../model/jobs/elastic.ts";
import { withValueAt } from "../../model/jobs/field-path.ts";
import { POD, queueNameOf } from "../../model/jobs/job.ts";
import { ignoredGates, optionProblem } from "../../model/jobs/job-problems.ts";
import { jobObject } from "../../model/jobs/kinds.ts";
import {
  groupNameOf,
  groupSizeOf,
  groupTermsOf,
  isServing,
  podProblem,
  QUEUED_PODS,
  roleOf,
  termsDiffer,
  workloadNameOfPod,
} from "../../model/pods/member.ts";
import {
  editProblem,
  isMarked,
  type ParentKind,
  replicaGroupOf,
  templateAt,
  withMarkedTemplates,
} from "../../model/pods/parents.ts";
import { runnable } from "../../model/pods/workload-for-pods.ts";
import { withTopologyRequest } from "../../model/topology/request.ts";
import { type AdmissionRequest, type Answer, allow, deny } from "../../model/webhooks/review.ts";
import { isIn } from "../../model/workload/phase.ts";
import { judge, ownerLabels, type Submitter, unqueueable, withSubmitter } from "./judge.ts";
import { whyFull } from "./limit.ts";
import { closedQueueRefusal } from "./volcano-queue.ts";

/** A group's pod may be the last that it lacks, or replace one, and a service's keeps that service up. */
const isJobByItself = ({ kind }: AdmissionRequest, object: KubeObject): boolean =>
  kind.kind === POD && !groupNameOf(object) && !isServing(object);

/** Allows it with this patch, unless its queue or its pods speak against that. */
async function enqueue(
  from: Submitter,
  request: AdmissionRequest,
  object: KubeObject,
  podSets: readonly PodSet[],
  next: unknown,
): Promise<Answer> {
  const { namespace = "" } = request;
  const route = await readRoute(from.manager, namespace, queueNameOf(object));
  const closed = route.clusterQueue && closedQueueRefusal(route.clusterQueue);
  if (closed) return deny(closed);
  const full = isJobByItself(request, object) && (await whyFull(from, route));
  if (full) return unqueueable(POD, full);
  const { problem, warnings } = await judge(from, { namespace, object, podSets, route, home: from.worker ?? MANAGER });
  if (problem) return unqueueable(request.kind.kind, problem);
  if (route.missing) warnings.push(`${route.missing} does not exist on the manager yet. Its pods wait for it.`);
  if (isElastic(object)) warnings.push(`${KUEUE.elasticJob}: only a Job or a RayCluster can be elastic.`);
  return { allowed: true, patch: createPatch(request.object, next), warnings: [...warnings, ...ignoredGates(object)] };
}

/** On a worker, the group is known only by its Workload. Admission holds back a group that got past this. */
async function whyOutsideGroup(from: Submitter, namespace: string, pod: Pod): Promise<string | undefined> {
  if (!groupNameOf(pod) || isServing(pod)) return undefined;
  if (!from.worker) {
    const labelSelector = `${QUEUED_PODS},${KUEUE.podGroup}=${pod.metadata.labels?.[KUEUE.podGroup]}`;
    const listed = (await ignoring([403], from.manager.list(pods, { namespace, labelSelector })))?.items ?? [];
    const [other] = runnable(listed.filter((each) => groupNameOf(each) === groupNameOf(pod)));
    return other && termsDiffer(groupTermsOf(pod), groupTermsOf(other));
  }
  const workload = await ignoring(
    [403],
    from.manager.get(workloads, { namespace, name: workloadNameOfPod(pod, from.worker) }),
  );
  if (!workload || isIn(workload, "Finished")) return undefined;
  const size = Number(workload.metadata.annotations?.[KUEUE.podGroupSize]);
  return termsDiffer(groupTermsOf(pod), { queue: workload.spec.queueName, size });
}

function inItsGroup(pod: Pod): Pod {
  const { labels, annotations } = pod.metadata;
  const name = groupNameOf(pod) ?? (annotations?.[KUEUE.suspendingParent] ? replicaGroupOf(labels) : undefined);
  if (!name) return pod;
  const named = name.length > 63 ? withValueAt(pod, ["metadata", "annotations", KUEUE.podGroup], name) : pod;
  return withValueAt(named, ["metadata", "labels", KUEUE.podGroup], asLabelValue(name));
}

/** Gates a pod that names a queue, or that is one of an elastic job's. */
export async function mutatePod(from: Submitter, request: AdmissionRequest): Promise<Answer> {
  const parsed = pods.schema.safeParse(request.object);
  if (!parsed.success) return deny(`This is not a Pod: ${describeProblems(parsed.error)}`);
  const { namespace = "" } = request;
  const pod = inItsGroup(parsed.data);
  const gated = (gate: string) =>
    withValueAt(request.object, ["spec", "schedulingGates"], gatedBy(pod, gate).spec.schedulingGates);
  if (pod.metadata.labels?.[MARK.elastic])
    return { allowed: true, patch: createPatch(request.object, gated(KUEUE.elasticJob)) };
  if (!queueNameOf(pod) || wasStarted(pod)) return allow;
  if (!from.worker && (await isPartOfQueuedJob(from.manager, namespace, pod, true))) return allow;

  const problem = pod.spec.nodeName
    ? "spec.nodeName would put it on a node without waiting. Use a nodeSelector"
    : (podProblem(pod) ?? (await whyOutsideGroup(from, namespace, pod)));
  if (problem) return unqueueable(POD, problem);
  const { labels, annotations, finalizers = [] } = pod.metadata;
  const metadata = {
    labels: { ...labels, ...(await ownerLabels(from)), [KUEUE.managed]: "true" },
    annotations: withSubmitter(annotations, request),
    // One that serves has no outcome to record.
    ...(!isServing(pod) && { finalizers: [...new Set([...finalizers, KUEUE.managed])] }),
  };
  const next = Object.entries(metadata).reduce(
    (object, [field, value]) => withValueAt(object, ["metadata", field], value),
    gated(KUEUE.admissionGate),
  );
  const podSet = withTopologyRequest({ name: roleOf(pod), count: groupSizeOf(pod), template: pod }, undefined);
  // One pod shows half of a pair of pod sets. Admission judges the pair.
  return enqueue(from, request, pod, [withValueAt(podSet, ["topologyRequest", "podSetGroupName"], undefined)], next);
}

/** Passes the queue of a Deployment, StatefulSet or LeaderWorkerSet on to its pods. */
export async function mutateParent(from: Submitter, kind: ParentKind, request: AdmissionRequest): Promise<Answer> {
  const [parent, before] = [request.object, request.oldObject].map((each) => jobObject.safeParse(each).data);
  if (!parent) return allow;
  let [podSets, next]: [PodSet[], unknown] = [[], undefined];
  try {
    const templates = kind.templatesOf(parent).map((each) => ({ ...each, template: templateAt(parent, each) }));
    const markedBy = templates[0]?.template.metadata?.annotations?.[KUEUE.suspendingParent];
    // It is part of something that is queued itself.
    if (
      templates.some(({ template }) => wasStarted(template)) ||
      (markedBy && controllerOf(parent) && markedBy !== kind.resource.kind.toLowerCase())
    )
      return allow;
    const problem =
      optionProblem(parent) ?? (before && isMarked(kind, before) ? editProblem(kind, parent, before) : undefined);
    if (problem) return unqueueable(kind.resource.kind, problem);
    podSets = templates.map(({ group, count = group?.size ?? 1, template }) =>
      withTopologyRequest({ name: group?.role ?? "main", count, template }, undefined),
    );
    next = withMarkedTemplates(kind, parent, request.object);
  } catch (error) {
    return unqueueable(kind.resource.kind, messageOf(error));
  }
  // An edit that keeps the queue is not held up by what has become of that queue.
  if (!queueNameOf(parent) || (before && queueNameOf(before) === queueNameOf(parent)))
    return { allowed: true, patch: createPatch(request.object, next) };
  return enqueue(from, request, parent, podSets, next);
}
