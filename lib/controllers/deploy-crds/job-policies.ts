import { KUEUE, MARK } from "../../model/api/names.ts";
import { makesJobs } from "../../model/jobs/job.ts";
import type { FieldPath, JobKind } from "../../model/jobs/job-kind.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { rayCluster } from "../../model/jobs/kinds/ray-cluster.ts";
import { JOB_KINDS } from "../../model/jobs/kinds.ts";
import { MANAGES_ALL_JOBS } from "../../model/jobs/managed-namespaces.ts";
import {
  IS_COPY,
  jobRules,
  outsideSystem,
  parentRules,
  podRule,
  withLabel,
} from "../../model/webhooks/job-registrations.ts";
import { boundPolicy, type Manifest, validationsOf } from "./manifest.ts";

// These guards run inside the API server, so they cost no invocation and hold while Berth is down.
//
// A `paramKind` must be a custom resource or Namespace. Once no binding uses a built-in kind, an API server stops its
// informer until it restarts (kubernetes/kubernetes#130887). It starts the one for Namespaces itself, and never stops it.

const field = (root: string, path: FieldPath) =>
  `${root}${path.map((step) => (/^\w+$/.test(String(step)) ? `.?${step}` : `[?'${step}']`)).join("")}`;
const label = (root: string, key: string) => `${root}.metadata.?labels[?'${key}'].orValue('')`;
const queued = (root: string) => `(${label(root, KUEUE.queueName)} != '' || ${label(root, MARK.managed)} == 'true')`;
const unchanged = (key: string) => `${label("object", key)} == ${label("oldObject", key)}`;
const annotation = (root: string, key: string) => `${root}.metadata.?annotations[?'${key}'].orValue('')`;
const isKind = (kind: JobKind) => `request.kind.group == '${kind.group}' && request.kind.kind == '${kind.kind}'`;

const suspended = (root: string) =>
  JOB_KINDS.map((kind) => {
    const test = kind.withHold ? "orValue('') == 'true'" : "orValue(false) == true";
    return `(${isKind(kind)} && ${field(`dyn(${root})`, kind.suspend)}.${test})`;
  }).join(" || ");

export const mayWriteStatus = (group: string, plural: string, verb: "patch" | "update") =>
  `authorizer.group('${group}').resource('${plural}').subresource('status').namespace(request.namespace).check('${verb}').allowed()`;

const ownedBy = (kind: JobKind) =>
  `object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == '${kind.kind}' && o.apiVersion.startsWith('${kind.group}/'))`;

const parents = JOB_KINDS.filter(makesJobs);
const anyOf = (expressions: readonly string[]) => expressions.map((each) => `(${each})`).join(" || ") || "false";

/** Whoever may write a Workload's status can admit it anyway. */
export const ADMITS = mayWriteStatus(KUEUE.group, "workloads", "patch");

const variablesWith = (admits: string) =>
  Object.entries({
    admits,
    child: anyOf(parents.map(ownedBy)),
    byOperator: anyOf(
      parents.map((kind) => `${ownedBy(kind)} && ${mayWriteStatus(kind.group, kind.plural, "update")}`),
    ),
    queued: queued("object"),
    suspended: suspended("object"),
    wasQueued: `oldObject != null && ${queued("oldObject")}`,
    wasRunning: `oldObject != null && !(${suspended("oldObject")})`,
  }).map(([name, expression]) => ({ name, expression }));

interface Guard {
  readonly name: string;
  readonly validations: Readonly<Record<string, string>>;
  readonly policy?: object;
  readonly binding?: object;
}

const TRUSTED = "variables.admits || variables.byOperator";
const SAME_OWNERS =
  "oldObject != null && object.metadata.?ownerReferences.orValue([]).all(o, o in oldObject.metadata.?ownerReferences.orValue([]))";
const STAYS_OUT = `oldObject != null && !variables.wasQueued && (!variables.child || ${SAME_OWNERS})`;
const DOES_NOT_GROW =
  "(dyn(object).spec.parallelism <= dyn(oldObject).spec.parallelism && dyn(object).spec.?completions.orValue(0) <= dyn(oldObject).spec.?completions.orValue(0))";
const ASKS_NO_MORE = `dyn(object).spec == dyn(oldObject).spec || (${isKind(batchJob)} && ${DOES_NOT_GROW})`;
const same = (path: string) => `dyn(object).spec.?${path} == dyn(oldObject).spec.?${path}`;
/** Its pods are gated, or it runs as a copy whose size Berth sets. */
const isHeldToQuota = (template: string) =>
  `(dyn(object).spec.?managedBy.orValue('') == '${KUEUE.multiKueue}' || ${template}.?metadata.?labels[?'${MARK.elastic}'].hasValue())`;
const workerGroups = (root: string) => `dyn(${root}).spec.?workerGroupSpecs.orValue([])`;
const SAME_RAY_PODS = [
  ...["headGroupSpec", "enableInTreeAutoscaling", "autoscalerOptions", "gcsFaultToleranceOptions"].map(same),
  `${workerGroups("object")}.map(g, dyn([dyn(g.groupName), dyn(g.template), dyn(g.?numOfHosts.orValue(1))])) == ${workerGroups("oldObject")}.map(g, dyn([dyn(g.groupName), dyn(g.template), dyn(g.?numOfHosts.orValue(1))]))`,
  `${workerGroups("object")}.all(g, ${isHeldToQuota("g.template")})`,
].join(" && ");
const RESIZES = `${annotation("oldObject", KUEUE.elasticJob)} == 'true' && ((${isKind(batchJob)} && ${isHeldToQuota("dyn(object).spec.template")}) || (${isKind(rayCluster)} && ${SAME_RAY_PODS}))`;
const SAME_WORKLOAD = `${unchanged(KUEUE.prebuiltWorkload)} && ${annotation("object", KUEUE.prebuiltWorkload)} == ${annotation("oldObject", KUEUE.prebuiltWorkload)}`;
const WAS_PART = `oldObject != null && ${isKind(batchJob)} && dyn(oldObject).spec.template.?metadata.?labels[?'${MARK.workloadUid}'].hasValue()`;

const queuedJobs: Guard = {
  name: "berth-queued-jobs",
  validations: {
    "Only Berth starts a queued job. Run `berth why` to see what it waits for.": `!(variables.queued || variables.wasQueued) || variables.suspended || variables.wasRunning || ${TRUSTED}`,
    [`The labels ${KUEUE.queueName} and ${KUEUE.maxExecutionSeconds} can be changed only while the job is suspended.`]: `!variables.wasRunning || !(variables.queued || variables.wasQueued) || (${[KUEUE.queueName, KUEUE.maxExecutionSeconds, MARK.managed, MARK.manager].map(unchanged).join(" && ")})`,
    [`The label ${KUEUE.priorityClass} cannot be removed, nor added to a running job.`]: `!variables.wasQueued || (${label("oldObject", KUEUE.priorityClass)} == '' ? !variables.wasRunning || ${unchanged(KUEUE.priorityClass)} : ${label("object", KUEUE.priorityClass)} != '')`,
    [`${KUEUE.prebuiltWorkload} cannot be changed on a running job.`]: `!variables.wasQueued || !variables.wasRunning || (${SAME_WORKLOAD}) || ${TRUSTED}`,
    "A running queued job cannot be changed, since its quota was granted for it as it was. Stop it first.": `!variables.wasQueued || !variables.wasRunning || ${ASKS_NO_MORE} || (${RESIZES}) || variables.suspended || ${TRUSTED}`,
    "This Job runs on the quota of the job that it is part of, so it cannot grow.": `variables.wasQueued || !(${WAS_PART}) || ${DOES_NOT_GROW} || ${TRUSTED}`,
    [`${MARK.submitter} is set by Berth.`]: `oldObject == null || !variables.queued || ${annotation("object", MARK.submitter)} in ['', request.userInfo.username] || (variables.wasQueued && ${annotation("object", MARK.submitter)} == ${annotation("oldObject", MARK.submitter)}) || ${TRUSTED}`,
    "Only its operator may make a queued job part of another job.": `!variables.queued || !variables.child || (${SAME_OWNERS}) || ${TRUSTED}`,
  },
};

const NEEDS_QUEUE = `Every job in this namespace goes through a queue. Set the label ${KUEUE.queueName}, or try again.`;
const STARTS_NOTHING = `variables.suspended || (variables.wasRunning && (${ASKS_NO_MORE})) || variables.admits`;
const HAS_QUEUE = `variables.queued || (${STAYS_OUT} && (${STARTS_NOTHING})) || variables.byOperator || (${IS_COPY})`;

/** A kind that cannot run here is queued only if it asks to be. */
const ofRunnableKinds = (namespace: string) => ({
  resourceRules: jobRules(
    ["CREATE", "UPDATE"],
    [],
    JOB_KINDS.filter((kind) => !kind.withHold),
  ),
  namespaceSelector: outsideSystem(namespace),
});

const defaultQueue = (namespace: string): Guard => ({
  name: "berth-default-queue",
  validations: { [NEEDS_QUEUE]: HAS_QUEUE },
  policy: {
    failurePolicy: "Ignore",
    matchConstraints: ofRunnableKinds(namespace),
    paramKind: { apiVersion: `${KUEUE.group}/v1beta2`, kind: "LocalQueue" },
  },
  binding: { paramRef: { name: "default", parameterNotFoundAction: "Allow" } },
});

const managedNamespaces = (namespace: string): Guard => ({
  name: "berth-managed-namespaces",
  validations: { [NEEDS_QUEUE]: `!(${MANAGES_ALL_JOBS}) || ${HAS_QUEUE}` },
  policy: {
    failurePolicy: "Ignore",
    matchConstraints: ofRunnableKinds(namespace),
    paramKind: { apiVersion: "v1", kind: "Namespace" },
  },
  binding: { paramRef: { name: namespace, parameterNotFoundAction: "Allow" } },
});

const otherKinds = (namespace: string): Guard => ({
  name: "berth-other-kinds",
  validations: {
    [`Berth has no adapter for this kind, so ${KUEUE.queueName} has no effect: its pods run unqueued and uncharged.`]:
      "has(object.metadata.ownerReferences)",
  },
  policy: {
    failurePolicy: "Ignore",
    variables: undefined,
    matchConstraints: {
      resourceRules: [
        { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["CREATE"], scope: "Namespaced" },
      ],
      excludeResourceRules: [
        ...jobRules(["CREATE"]),
        ...parentRules(["CREATE"]),
        podRule(["CREATE"]),
        { apiGroups: [KUEUE.group], apiVersions: ["*"], resources: ["*"], operations: ["CREATE"] },
      ],
      objectSelector: withLabel(KUEUE.queueName),
      namespaceSelector: outsideSystem(namespace),
    },
  },
  binding: { validationActions: ["Warn"] },
});

const POD_MARKS = {
  labels: [
    KUEUE.queueName,
    KUEUE.managed,
    KUEUE.podGroup,
    KUEUE.podSet,
    KUEUE.maxExecutionSeconds,
    MARK.workloadUid,
    MARK.manager,
    MARK.elastic,
  ],
  annotations: [
    KUEUE.podGroup,
    KUEUE.podGroupSize,
    KUEUE.role,
    KUEUE.fastAdmission,
    KUEUE.serving,
    MARK.reservation,
    MARK.submitter,
  ],
};
const gated = (root: string) =>
  `${root}.spec.?schedulingGates.orValue([]).exists(gate, gate.name in ['${KUEUE.admissionGate}', '${KUEUE.elasticJob}'])`;
const keepsAnnotation = (key: string) => `${annotation("object", key)} == ${annotation("oldObject", key)}`;

/** Whoever may take the policy away is trusted too, so that a removal can let the pods go. */
const MAY_UNBIND =
  "authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicybindings').check('delete').allowed()";

const queuedPods = (name: string, selectors: object): Guard => ({
  name,
  validations: {
    "Only Berth starts a queued pod. Run `berth why` to see what it waits for.": `!(${gated("oldObject")}) || ${gated("object")}`,
    "A pod's queue and group, and the labels by which Berth knows it, cannot be changed. Create it anew.": [
      ...POD_MARKS.labels.map(unchanged),
      ...POD_MARKS.annotations.map(keepsAnnotation),
    ].join(" && "),
    "A queued pod cannot be resized, since its quota is for it as it was made.":
      "request.?subResource.orValue('') != 'resize'",
  },
  policy: {
    variables: undefined,
    matchConstraints: { resourceRules: [podRule(["UPDATE"], "resize")], ...selectors },
  },
});

function bound(guard: Guard, matchConstraints: object, admits: string): Manifest[] {
  const validations = validationsOf(guard.validations, "Forbidden");
  const spec = {
    failurePolicy: "Fail",
    matchConstraints,
    variables: variablesWith(admits),
    validations,
    ...guard.policy,
  };
  return boundPolicy(guard.name, spec, guard.binding);
}

function podPolicy(name: string, selectors: object, admits: string): Manifest[] {
  const guard = queuedPods(name, selectors);
  const isQueued = ["object", "oldObject"].flatMap((root) =>
    [KUEUE.managed, MARK.elastic].map((key) => `${label(root, key)} == 'true'`),
  );
  const matchConditions = [
    {
      name: "is-queued",
      expression: [
        ...isQueued,
        `(${label("oldObject", KUEUE.queueName)} == '' && ${label("object", KUEUE.queueName)} != '')`,
      ].join(" || "),
    },
    {
      name: "not-berth",
      expression: `!(${label("oldObject", KUEUE.managed)} + ${label("oldObject", MARK.elastic)} != '' && (${admits} || ${MAY_UNBIND}))`,
    },
  ];
  return bound({ ...guard, policy: { ...guard.policy, matchConditions } }, {}, admits);
}

/** The ValidatingAdmissionPolicies that keep tenants from going around their queue. */
export function jobPolicies(namespace: string): Manifest[] {
  const namespaceSelector = outsideSystem(namespace);
  const matchConstraints = { resourceRules: jobRules(["CREATE", "UPDATE"]), namespaceSelector };
  const guards = [queuedJobs, defaultQueue(namespace), managedNamespaces(namespace), otherKinds(namespace)];
  return [
    ...podPolicy("berth-queued-pods", { namespaceSelector }, ADMITS),
    ...guards.flatMap((guard) => bound(guard, matchConstraints, ADMITS)),
  ];
}

/** The same for what is made on a worker. `isBerth` is an expression that knows Berth's requests there. */
export function inPlacePolicies(isBerth: string): Manifest[] {
  const objectSelector = withLabel(MARK.manager);
  const matchConstraints = { resourceRules: jobRules(["CREATE", "UPDATE"]), objectSelector };
  return [
    ...bound({ ...queuedJobs, name: "berth-worker-queued-jobs" }, matchConstraints, `${isBerth} || ${MAY_UNBIND}`),
    ...podPolicy("berth-worker-queued-pods", { objectSelector }, isBerth),
  ];
}
