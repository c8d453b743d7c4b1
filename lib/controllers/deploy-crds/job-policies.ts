import { KUEUE, MARK } from "../../model/api/names.ts";
import { makesJobs } from "../../model/jobs/job.ts";
import type { FieldPath, JobKind } from "../../model/jobs/job-kind.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { JOB_KINDS } from "../../model/jobs/kinds.ts";
import { MANAGES_ALL_JOBS } from "../../model/jobs/managed-namespaces.ts";
import { jobRules, outsideSystem, withLabel } from "../../model/webhooks/job-registrations.ts";
import { boundPolicy, type Manifest, validationsOf } from "./manifest.ts";

// These guards run inside the API server, so they cost no invocation and hold while Berth is down.
//
// A `paramKind` must be a custom resource or Namespace. Once no binding uses a built-in kind, an API server stops its
// informer until it restarts (kubernetes/kubernetes#130887). It starts the one for Namespaces itself, and never stops it.

const field = (root: string, path: FieldPath) => `${root}${path.map((step) => `.?${step}`).join("")}`;
const label = (root: string, key: string) => `${root}.metadata.?labels[?'${key}'].orValue('')`;
const queued = (root: string) => `(${label(root, KUEUE.queueName)} != '' || ${label(root, MARK.managed)} == 'true')`;
const unchanged = (key: string) => `${label("object", key)} == ${label("oldObject", key)}`;
const annotation = (root: string, key: string) => `${root}.metadata.?annotations[?'${key}'].orValue('')`;
const isKind = (kind: JobKind) => `request.kind.group == '${kind.group}' && request.kind.kind == '${kind.kind}'`;

const suspended = (root: string) =>
  JOB_KINDS.map((kind) => `(${isKind(kind)} && ${field(`dyn(${root})`, kind.suspend)}.orValue(false) == true)`).join(
    " || ",
  );

export const mayWriteStatus = (group: string, plural: string, verb: "patch" | "update") =>
  `authorizer.group('${group}').resource('${plural}').subresource('status').namespace(request.namespace).check('${verb}').allowed()`;

const ownedBy = (kind: JobKind) =>
  `object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == '${kind.kind}' && o.apiVersion.startsWith('${kind.group}/'))`;

const parents = JOB_KINDS.filter(makesJobs);
const anyOf = (expressions: readonly string[]) => expressions.map((each) => `(${each})`).join(" || ") || "false";

const VARIABLES = Object.entries({
  // Whoever may write a Workload's status can admit it anyway.
  admits: mayWriteStatus(KUEUE.group, "workloads", "patch"),
  child: anyOf(parents.map(ownedBy)),
  byOperator: anyOf(parents.map((kind) => `${ownedBy(kind)} && ${mayWriteStatus(kind.group, kind.plural, "update")}`)),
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
const SAME_WORKLOAD = `${unchanged(KUEUE.prebuiltWorkload)} && ${annotation("object", KUEUE.prebuiltWorkload)} == ${annotation("oldObject", KUEUE.prebuiltWorkload)}`;
const WAS_PART = `oldObject != null && ${isKind(batchJob)} && dyn(oldObject).spec.template.?metadata.?labels[?'${MARK.workloadUid}'].hasValue()`;

const queuedJobs: Guard = {
  name: "berth-queued-jobs",
  validations: {
    "Only Berth starts a queued job. Run `berth why` to see what it waits for.": `!(variables.queued || variables.wasQueued) || variables.suspended || variables.wasRunning || ${TRUSTED}`,
    [`The labels ${KUEUE.queueName} and ${KUEUE.maxExecutionSeconds} can be changed only while the job is suspended.`]: `!variables.wasRunning || !(variables.queued || variables.wasQueued) || (${[KUEUE.queueName, KUEUE.maxExecutionSeconds, MARK.managed].map(unchanged).join(" && ")})`,
    [`The label ${KUEUE.priorityClass} cannot be removed, nor added to a running job.`]: `!variables.wasQueued || (${label("oldObject", KUEUE.priorityClass)} == '' ? !variables.wasRunning || ${unchanged(KUEUE.priorityClass)} : ${label("object", KUEUE.priorityClass)} != '')`,
    [`${KUEUE.prebuiltWorkload} cannot be changed on a running job.`]: `!variables.wasQueued || !variables.wasRunning || (${SAME_WORKLOAD}) || ${TRUSTED}`,
    "A running queued job cannot be changed, since its quota was granted for it as it was. Stop it first.": `!variables.wasQueued || !variables.wasRunning || ${ASKS_NO_MORE} || variables.suspended || ${TRUSTED}`,
    "This Job runs on the quota of the job that it is part of, so it cannot grow.": `variables.wasQueued || !(${WAS_PART}) || ${DOES_NOT_GROW} || ${TRUSTED}`,
    "Only its operator may make a queued job part of another job.": `!variables.queued || !variables.child || (${SAME_OWNERS}) || ${TRUSTED}`,
  },
};

const NEEDS_QUEUE = `Every job in this namespace goes through a queue. Set the label ${KUEUE.queueName}, or try again.`;
const STARTS_NOTHING = `variables.suspended || (variables.wasRunning && (${ASKS_NO_MORE})) || variables.admits`;
const HAS_QUEUE = `variables.queued || (${STAYS_OUT} && (${STARTS_NOTHING})) || variables.byOperator`;

const defaultQueue: Guard = {
  name: "berth-default-queue",
  validations: { [NEEDS_QUEUE]: HAS_QUEUE },
  policy: { failurePolicy: "Ignore", paramKind: { apiVersion: `${KUEUE.group}/v1beta2`, kind: "LocalQueue" } },
  binding: { paramRef: { name: "default", parameterNotFoundAction: "Allow" } },
};

const managedNamespaces = (namespace: string): Guard => ({
  name: "berth-managed-namespaces",
  validations: { [NEEDS_QUEUE]: `!(${MANAGES_ALL_JOBS}) || ${HAS_QUEUE}` },
  policy: { failurePolicy: "Ignore", paramKind: { apiVersion: "v1", kind: "Namespace" } },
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
        { apiGroups: [KUEUE.group], apiVersions: ["*"], resources: ["*"], operations: ["CREATE"] },
      ],
      objectSelector: withLabel(KUEUE.queueName),
      namespaceSelector: outsideSystem(namespace),
    },
  },
  binding: { validationActions: ["Warn"] },
});

/** The ValidatingAdmissionPolicies that keep tenants from going around their queue. */
export function jobPolicies(namespace: string): Manifest[] {
  const matchConstraints = {
    resourceRules: jobRules(["CREATE", "UPDATE"]),
    namespaceSelector: outsideSystem(namespace),
  };
  return [queuedJobs, defaultQueue, managedNamespaces(namespace), otherKinds(namespace)].flatMap((guard) => {
    const validations = validationsOf(guard.validations, "Forbidden");
    const spec = { failurePolicy: "Fail", matchConstraints, variables: VARIABLES, validations, ...guard.policy };
    return boundPolicy(guard.name, spec, guard.binding);
  });
}
