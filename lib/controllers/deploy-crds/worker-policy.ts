import { mutatingWebhooks, validatingWebhooks } from "../../model/api/admission-registration.ts";
import { claimTemplates } from "../../model/api/devices.ts";
import { COPY_FINALIZER, KUEUE, MARK } from "../../model/api/names.ts";
import { podTemplates, provisioningRequests } from "../../model/api/provisioning.ts";
import { jobRules } from "../../model/webhooks/job-registrations.ts";
import { boundPolicy, type Manifest, validationsOf } from "./manifest.ts";
import { RUNTIME, type Subject } from "./roles.ts";

// RBAC knows exact names and no labels, so on a worker a policy narrows Berth's writes to what it owns.

export const WORKER_POLICY = "berth-worker";

const EVERY_WRITE = ["CREATE", "UPDATE", "DELETE"] as const;

const writesTo = (group: string, ...resources: string[]) => ({
  apiGroups: [group],
  apiVersions: ["*"],
  resources,
  operations: EVERY_WRITE,
});

export const isFrom = (subject: Subject): string =>
  subject.kind === "Group"
    ? `'${subject.name}' in request.userInfo.?groups.orValue([])`
    : `request.userInfo.?username.orValue('') == 'system:serviceaccount:${subject.namespace}:${subject.name}'`;

const hasLabel = (key: string) => `variables.target.?labels[?'${key}'].hasValue()`;

const unchanged = (path: string) => `dyn(object).${path} == dyn(oldObject).${path}`;
const keepsFieldsOf = (one: string, other: string) =>
  `dyn(${one}).spec.all(field, field in ['nodeSelector', 'schedulingGates'] || (field == 'tolerations' && variables.isQueuedPod) || (field in dyn(${other}).spec && ${unchanged("spec[field]")}))`;

// The API server itself lets a node selector only grow, and scheduling gates only go.
const KEEPS_SPEC = [
  keepsFieldsOf("object", "oldObject"),
  keepsFieldsOf("oldObject", "object"),
  unchanged("metadata.?ownerReferences"),
].join(" && ");
const KEEPS_MARKS = ["labels", "annotations", "finalizers"]
  .map((field) => unchanged(`metadata.?${field}`))
  .join(" && ");

// On a manager, Kueue may have started the job before Berth took over.
const IS_OWN_POD = `${hasLabel(MARK.workloadUid)} || (${hasLabel(KUEUE.podSet)} && variables.servesAsManager)`;

const onPods = (operation: string, test: string) =>
  `!variables.isPod || request.operation != '${operation}' || (${test})`;

/** These hold on a manager too. */
const POD_VALIDATIONS = {
  "Berth may create a pod only as a dry run.": onPods("CREATE", "request.?dryRun.orValue(false)"),
  [`Berth may change only the node selector and scheduling gates of a pod with the label ${MARK.workloadUid}.`]: onPods(
    "UPDATE",
    `(variables.isQueuedPod || ((${IS_OWN_POD}) && ${KEEPS_MARKS} && request.?subResource.orValue('') == '')) && ${KEEPS_SPEC}`,
  ),
  [`Berth may delete only a pod with the label ${MARK.workloadUid} that has no node.`]: onPods(
    "DELETE",
    `variables.isQueuedPod || ((${IS_OWN_POD}) && dyn(oldObject).spec.?nodeName.orValue('') == '')`,
  ),
};

const POD_WRITES = writesTo("", "pods", "pods/status");

const VARIABLES = {
  // The stored object counts, so that Berth cannot make another's its own by labelling it.
  target: "(oldObject == null ? object : oldObject).metadata",
  isPod: "request.kind.kind == 'Pod'",
  isHook: `request.kind.kind == '${validatingWebhooks.kind}'`,
  isGate: `request.kind.kind == '${mutatingWebhooks.kind}'`,
  // The same group is the runtime's on a manager, where it writes users' jobs.
  servesAsManager: `authorizer.group('${KUEUE.group}').resource('clusterqueues').subresource('status').check('patch').allowed()`,
  // Its user has asked for it to be queued. Berth starts it, lets it go and stops it.
  isQueuedPod: `${hasLabel(KUEUE.managed)} && (${hasLabel(MARK.manager)} || variables.servesAsManager)`,
};

const selects = (key: string) => `hook.?objectSelector.?matchLabels[?'${key}'].hasValue()`;
const seesOfCore = (resources: string) =>
  `hook.?rules.orValue([]).all(rule, !('*' in rule.apiGroups) && (!('' in rule.apiGroups) || rule.resources.all(each, each in [${resources}])))`;

const IS_CHANGE_HOOK = `hook.failurePolicy == 'Ignore' && (${selects(MARK.manager)} ? ${seesOfCore("'pods', 'pods/status'")} : ${selects(KUEUE.origin)} && ${seesOfCore("")})`;

const ASKS_FOR_A_QUEUE = `hook.?objectSelector.?matchExpressions.orValue([]).exists(each, each.operator == 'Exists' && each.key in ['${KUEUE.queueName}', '${MARK.elastic}'])`;

const VALIDATIONS = {
  "Berth may write no webhook configuration but its own change hooks.": `!(variables.isHook || variables.isGate) || (variables.target.?name.orValue('').startsWith('berth-') && ${hasLabel(MARK.manager)})`,
  "A change hook must fail open, select only Berth's copies, and see nothing of the core API group.": `!variables.isHook || object == null || dyn(object).?webhooks.orValue([]).all(hook, ${IS_CHANGE_HOOK})`,
  "A mutating webhook of Berth's must select only what names a queue.": `!variables.isGate || object == null || dyn(object).?webhooks.orValue([]).all(hook, ${ASKS_FOR_A_QUEUE} && ${seesOfCore("'pods'")})`,
  [`On a worker, Berth may write only objects with the label ${KUEUE.origin}.`]: `variables.isHook || variables.isGate || variables.isPod || ${hasLabel(KUEUE.origin)} || (request.operation == 'UPDATE' && ${hasLabel(MARK.manager)}) || '${COPY_FINALIZER}' in variables.target.?finalizers.orValue([]) || variables.servesAsManager`,
  ...POD_VALIDATIONS,
};

/** A policy and its binding, which judge the requests of `subjects` alone. */
function narrowing(
  name: string,
  subjects: readonly Subject[],
  rules: readonly object[],
  checks: Record<string, string>,
) {
  return boundPolicy(name, {
    failurePolicy: "Fail",
    matchConstraints: { resourceRules: rules.map((rule) => ({ ...rule, scope: "*" })) },
    matchConditions: [{ name: "by-berth", expression: subjects.map(isFrom).join(" || ") }],
    variables: Object.entries(VARIABLES).map(([name, expression]) => ({ name, expression })),
    validations: validationsOf(checks, "Forbidden"),
  });
}

export function workerPolicy(subjects: readonly Subject[]): Manifest[] {
  const rules = [
    writesTo(validatingWebhooks.group, validatingWebhooks.plural, mutatingWebhooks.plural),
    writesTo(claimTemplates.group, claimTemplates.plural),
    writesTo(KUEUE.group, "workloads"),
    writesTo("", "configmaps", "secrets", podTemplates.plural),
    writesTo(provisioningRequests.group, provisioningRequests.plural),
    POD_WRITES,
    ...jobRules(EVERY_WRITE, ["status"]).map((rule) => ({ ...rule, apiVersions: ["*"] })),
  ];
  return narrowing(WORKER_POLICY, subjects, rules, VALIDATIONS);
}

/** Narrows the runtime's writes to the manager's pods in the same way. */
export const managerPodPolicy = (): Manifest[] => narrowing("berth-pods", [RUNTIME], [POD_WRITES], POD_VALIDATIONS);
