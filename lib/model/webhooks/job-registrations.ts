import { KUEUE } from "../api/names.ts";
import type { LabelSelector } from "../api/selector.ts";
import { JOB_KINDS } from "../jobs/kinds.ts";
import { systemNamespaces } from "../jobs/managed-namespaces.ts";
import type { Registration, Rule } from "./registration.ts";

const VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name";

/** A rule for a kind whose CRD is absent costs nothing, and takes effect when the CRD appears. */
export function jobRules(operations: Rule["operations"], subresources: readonly string[] = []): Rule[] {
  return JOB_KINDS.map(({ group, version, plural }) => ({
    apiGroups: [group],
    apiVersions: [version],
    resources: [plural, ...subresources.map((name) => `${plural}/${name}`)],
    operations,
  }));
}

export const outsideSystem = (namespace: string): LabelSelector => ({
  matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values: systemNamespaces(namespace) }],
});

export const withLabel = (key: string, operator = "Exists"): LabelSelector => ({
  matchExpressions: [{ key, operator }],
});

const isAnnotated = (holder: string) => `${holder}.?metadata.?annotations[?'${VOLCANO_QUEUE}'].hasValue()`;
const inSpec = (path: string) => `dyn(object).?spec.?${path}`;
const inList = (path: string, template: string) =>
  `${inSpec(path)}.orValue([]).exists(each, ${isAnnotated(`each.?${template}`)})`;
const inRoles = (field: string) =>
  `${inSpec(field)}.orValue({}).exists(role, ${isAnnotated(`${inSpec(field)}[?role].?template`)})`;

/** On the job, or on a pod template of one of the built-in kinds. */
const namesVolcanoQueue = [
  isAnnotated("object"),
  ...["template", "submitterPodTemplate", "rayClusterSpec.?headGroupSpec.?template"].map(inSpec).map(isAnnotated),
  inList("replicatedJobs", "template.?spec.?template"),
  inList("rayClusterSpec.?workerGroupSpecs", "template"),
  ...["pytorchReplicaSpecs", "tfReplicaSpecs", "mpiReplicaSpecs"].map(inRoles),
].join(" || ");

/**
 * `mutate-job` fails closed only for a job that names a queue. It sees the others too, in case their namespace has
 * opted in; when it is down they pass, and `./job-policies.ts` refuses those in such a namespace.
 * Without `volcano`, the annotation names a queue of a real Volcano, and none of Berth's.
 */
export function jobRegistrations(namespace: string, volcano: boolean): Registration[] {
  const common = {
    stage: "Mutating",
    route: "mutateJob",
    rules: jobRules(["CREATE"]),
    sideEffects: "None",
    namespaceSelector: outsideSystem(namespace),
  } as const;
  const closed = { ...common, failurePolicy: "Fail", timeoutSeconds: 10 } as const;
  const unlabelled = withLabel(KUEUE.queueName, "DoesNotExist");
  const queued = { ...closed, name: "queued-jobs.berth.dev", objectSelector: withLabel(KUEUE.queueName) };
  const others = {
    ...common,
    name: "other-jobs.berth.dev",
    failurePolicy: "Ignore",
    timeoutSeconds: 3,
    objectSelector: unlabelled,
  } as const;
  if (!volcano) return [queued, others];
  return [
    queued,
    {
      ...closed,
      name: "volcano-jobs.berth.dev",
      objectSelector: unlabelled,
      matchConditions: [{ name: "names-a-queue", expression: namesVolcanoQueue }],
    },
    { ...others, matchConditions: [{ name: "names-no-queue", expression: `!(${namesVolcanoQueue})` }] },
  ];
}
