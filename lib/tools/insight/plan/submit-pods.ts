import { withClaims } from "../../../clients/manager/jobs.ts";
import { readPriority } from "../../../clients/manager/queues.ts";
import { mutate } from "../../../controllers/mutate-job/mutate.ts";
import { type Pod, pods } from "../../../model/api/core.ts";
import type { KubeObject, Resource } from "../../../model/api/meta.ts";
import { KUEUE } from "../../../model/api/names.ts";
import type { Parameters } from "../../../model/api/parameters.ts";
import { type Workload, workloads } from "../../../model/api/workload.ts";
import { queueNameOf } from "../../../model/jobs/job.ts";
import type { JobObject } from "../../../model/jobs/job-kind.ts";
import { count, readAt } from "../../../model/jobs/kinds/fields.ts";
import { systemNamespaces } from "../../../model/jobs/managed-namespaces.ts";
import { podsAsJob } from "../../../model/pods/as-job.ts";
import { isWaiting, workloadNameOfPod } from "../../../model/pods/member.ts";
import { type ParentKind, parentKindOf, replicaLabels, templateAt } from "../../../model/pods/parents.ts";
import { inStepWithPods, newWorkloadForPods } from "../../../model/pods/workload-for-pods.ts";
import type { Entry } from "./manifests.ts";
import type { ManifestStore } from "./store.ts";
import { creationOf, patched, type Submission } from "./submit.ts";

const MAX_PODS = 2000;

/** The pods that its controller makes before any of them has started. */
function podsOf(kind: ParentKind, parent: JobObject): Pod[] {
  const { name, namespace } = parent.metadata;
  const templates = kind.templatesOf(parent);
  const replicas = readAt(parent, ["spec", "replicas"], count.default(1));
  const made = (replica: number) =>
    templates.flatMap((each, at) => {
      const { metadata, spec } = templateAt(parent, each);
      const { group } = each;
      const labels = { ...metadata?.labels, ...(group && !group.name && replicaLabels(name, replica)) };
      const length = !group || group.isFast || !at ? 1 : group.size - 1;
      return Array.from({ length }, (_, index) => ({
        metadata: { ...metadata, namespace, name: [name, replica, ...(at ? [index + 1] : [])].join("-"), labels },
        spec,
      }));
    });
  const groups = templates[0]?.group?.name ? Math.min(1, replicas) : replicas;
  if (groups * made(0).length > MAX_PODS) throw new Error(`A plan makes at most ${MAX_PODS} pods for ${name}.`);
  return Array.from({ length: groups }, (_, replica) => made(replica).map((pod) => pods.schema.parse(pod))).flat();
}

/** Does for a pod, or for the pods of a service, what mutate-job and dispatch would. */
export async function submitPods(
  store: ManifestStore,
  parameters: Parameters,
  { kind, object }: Entry,
): Promise<Submission | undefined> {
  const parent = parentKindOf(kind.resource);
  if ((!parent && kind.resource !== pods) || !queueNameOf(object)) return undefined;
  // What was exported from a manager has its Workloads beside it.
  if (object.metadata.uid) return { kind: "none" };
  if (systemNamespaces(parameters.namespace).includes(object.metadata.namespace ?? ""))
    return { kind: "notQueued", message: `Berth holds up no pod in namespace ${object.metadata.namespace}.` };
  const warnings = new Set<string>();
  async function create<T extends KubeObject>(resource: Resource<T>, written: unknown): Promise<T | string> {
    const parsed = resource.schema.parse(written);
    store.remove(resource, parsed.metadata);
    const answer = await mutate({ manager: store, parameters }, creationOf(resource, parsed));
    if (!answer.allowed) return answer.message;
    for (const warning of answer.warnings ?? []) warnings.add(warning);
    return store.put(resource, (answer.patch ?? []).reduce(patched, parsed));
  }
  const marked = parent && (await create(parent.resource, object));
  if (typeof marked === "string") return { kind: "refused", message: marked };

  const made = new Map<string, Workload>();
  for (const written of parent && marked ? podsOf(parent, marked) : [object]) {
    const pod = await create(pods, written);
    if (typeof pod === "string") return { kind: "refused", message: pod };
    const key = { namespace: pod.metadata.namespace, name: workloadNameOfPod(pod, undefined) };
    const isMember = (each: Pod) =>
      isWaiting(each) && each.metadata.namespace === key.namespace && workloadNameOfPod(each, undefined) === key.name;
    const members = pod.metadata.labels?.[KUEUE.podGroup] ? store.all(pods).filter(isMember) : [pod];
    const known = store.find(workloads, key);
    const next = await withClaims(
      store,
      known ? inStepWithPods(known, members) : newWorkloadForPods(pod, members, undefined, 0),
    );
    made.set(
      key.name,
      store.put(workloads, { ...next, spec: { ...next.spec, ...(await readPriority(store, podsAsJob(pod))) } }),
    );
  }
  return { kind: "queued", workloads: [...made.values()], warnings: [...warnings] };
}
