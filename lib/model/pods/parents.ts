import { apiGroup, asLabelValue, type Resource, shortHash } from "../api/meta.ts";
import { KUEUE, OPTION } from "../api/names.ts";
import { type PodTemplate, podTemplate } from "../api/pod.ts";
import type { Labels } from "../api/selector.ts";
import { valueAt, withValueAt } from "../jobs/field-path.ts";
import { queueNameOf } from "../jobs/job.ts";
import type { FieldPath, JobObject } from "../jobs/job-kind.ts";
import { count, readAt } from "../jobs/kinds/fields.ts";
import { jobObject } from "../jobs/kinds.ts";
import { haveSameReach, haveSameSize } from "../jobs/pod-sets.ts";

// Services have no suspend field and never finish. Their templates are marked, and their pods are what is queued.

interface MarkedTemplate {
  readonly path: FieldPath;
  /** How many pods of a group it makes, if not all. */
  readonly count?: number;
  /** Set where its pods form groups that start whole. */
  readonly group?: { readonly name?: string; readonly size: number; readonly role: string; readonly isFast: boolean };
}

export interface ParentKind {
  readonly resource: Resource<JobObject>;
  /** Throws if it cannot be queued. */
  templatesOf(parent: JobObject): MarkedTemplate[];
}

const TEMPLATE = ["spec", "template"];
const apps = apiGroup("apps", "v1");
const replicasOf = (parent: JobObject) => readAt(parent, ["spec", "replicas"], count.default(1));
const groupName = (kind: string, name: string) => `${kind}-${name}-${shortHash(`${kind}/${name}`, 5)}`;

const deployment: ParentKind = {
  resource: apps("Deployment", "deployments", "Namespaced", jobObject),
  templatesOf: () => [{ path: TEMPLATE }],
};

const statefulSet: ParentKind = {
  resource: apps("StatefulSet", "statefulsets", "Namespaced", jobObject),
  templatesOf(parent) {
    if (!parent.metadata.name) throw new Error("it needs a name, by which its pods form a group");
    const name = groupName("statefulset", parent.metadata.name);
    return [{ path: TEMPLATE, group: { name, size: replicasOf(parent), role: "main", isFast: true } }];
  },
};

const LWS = "leaderworkerset.sigs.k8s.io";
const BOTH = ["spec", "leaderWorkerTemplate"];

const leaderWorkerSet: ParentKind = {
  resource: apiGroup("leaderworkerset.x-k8s.io", "v1")("LeaderWorkerSet", "leaderworkersets", "Namespaced", jobObject),
  templatesOf(parent) {
    const size = readAt(parent, [...BOTH, "size"], count.default(1));
    const workers = [...BOTH, "workerTemplate"];
    if (!valueAt(parent, [...BOTH, "leaderTemplate"]))
      return [{ path: workers, group: { size, role: "main", isFast: true } }];
    if (parent.spec.startupPolicy === "LeaderReady" || parent.metadata.annotations?.[`${LWS}/exclusive-topology`])
      throw new Error(
        "with LeaderReady or exclusive-topology its workers are made only once its leader has a node, and a group with a leaderTemplate starts whole. Remove one of them",
      );
    return [
      { path: [...BOTH, "leaderTemplate"], count: 1, group: { size, role: "leader", isFast: false } },
      { path: workers, count: Math.max(0, size - 1), group: { size, role: "worker", isFast: false } },
    ];
  },
};

export const PARENT_KINDS: readonly ParentKind[] = [deployment, statefulSet, leaderWorkerSet];

export const parentKindOf = ({ group, kind }: { group: string; kind: string }): ParentKind | undefined =>
  PARENT_KINDS.find(({ resource }) => resource.group === group && resource.kind === kind);

/** Each replica of a LeaderWorkerSet is a group. Its leader may not have been given the index yet, and has it as a StatefulSet's pod. */
export function replicaGroupOf(labels: Labels = {}): string | undefined {
  const [name, index = labels["apps.kubernetes.io/pod-index"]] = [labels[`${LWS}/name`], labels[`${LWS}/group-index`]];
  return name && index ? groupName("leaderworkerset", `${name}-${index}`) : undefined;
}

export const replicaLabels = (name: string, index: number): Labels => ({
  [`${LWS}/name`]: name,
  [`${LWS}/group-index`]: String(index),
});

const PASSED_ON = {
  labels: [KUEUE.queueName, KUEUE.priorityClass],
  annotations: [OPTION.workerLostTimeout, OPTION.placementPolicy, OPTION.clusters],
};

function marksFor(kind: ParentKind, parent: JobObject, { group }: MarkedTemplate) {
  const passed = (field: "labels" | "annotations") =>
    Object.fromEntries(PASSED_ON[field].map((key) => [key, parent.metadata[field]?.[key]]));
  return {
    labels: { ...passed("labels"), ...(group && { [KUEUE.podGroup]: group.name && asLabelValue(group.name) }) },
    annotations: {
      ...passed("annotations"),
      [KUEUE.suspendingParent]: kind.resource.kind.toLowerCase(),
      [KUEUE.serving]: "true",
      ...(group && {
        [KUEUE.podGroup]: group.name,
        [KUEUE.podGroupSize]: String(Math.max(1, group.size)),
        [KUEUE.role]: group.role,
        [KUEUE.fastAdmission]: group.isFast ? "true" : undefined,
      }),
    },
  };
}

export const templateAt = (parent: JobObject, { path }: MarkedTemplate): PodTemplate =>
  readAt(parent, path, podTemplate);

export const isMarked = (kind: ParentKind, parent: JobObject): boolean =>
  kind.templatesOf(parent).some((each) => templateAt(parent, each).metadata?.annotations?.[KUEUE.suspendingParent]);

/** The parent with its queue on its templates, or without the marks if it names no queue any more. */
export function withMarkedTemplates<T>(kind: ParentKind, parent: JobObject, written: T): T {
  const isQueued = queueNameOf(parent) !== undefined;
  return kind.templatesOf(parent).reduce((marked, template) => {
    const settings = Object.entries(marksFor(kind, parent, template)).flatMap(([field, marks]) =>
      Object.entries(marks).map(([key, value]) => ({ path: [...template.path, "metadata", field, key], value })),
    );
    return settings.reduce((next, { path, value }) => withValueAt(next, path, isQueued ? value : undefined), marked);
  }, written);
}

/** Why an edit would leave a group with pods that disagree. */
export function editProblem(kind: ParentKind, parent: JobObject, before: JobObject): string | undefined {
  if (!replicasOf(parent) || !replicasOf(before)) return undefined;
  const [now, then] = [kind.templatesOf(parent), kind.templatesOf(before)];
  const labelsOf = ({ metadata }: JobObject) => PASSED_ON.labels.map((key) => metadata.labels?.[key]).join();
  const isSame = (template: MarkedTemplate, at: number) => {
    const earlier = then[at];
    if (!template.group) return true;
    if (earlier?.group?.size !== template.group.size || labelsOf(parent) !== labelsOf(before)) return false;
    const [a, b] = [templateAt(parent, template), templateAt(before, earlier)];
    return haveSameSize(a, b) && haveSameReach(a, b);
  };
  return now.every(isSame)
    ? undefined
    : "its pods are admitted as a group, so its size, queue, priority class, requests and node selectors can change only from or to 0 replicas";
}
