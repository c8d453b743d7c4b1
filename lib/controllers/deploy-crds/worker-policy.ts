import { validatingWebhooks } from "../../model/api/admission-registration.ts";
import { COPY_FINALIZER, KUEUE, MARK } from "../../model/api/names.ts";
import { jobRules } from "../../model/webhooks/job-registrations.ts";
import { boundPolicy, type Manifest, validationsOf } from "./manifest.ts";
import type { Subject } from "./roles.ts";

// RBAC knows exact names and no labels, so on a worker a policy narrows Berth's writes to what it owns.

export const WORKER_POLICY = "berth-worker";

const EVERY_WRITE = ["CREATE", "UPDATE", "DELETE"] as const;

const writesTo = (group: string, ...resources: string[]) => ({
  apiGroups: [group],
  apiVersions: ["*"],
  resources,
  operations: EVERY_WRITE,
});

const isFrom = (subject: Subject): string =>
  subject.kind === "Group"
    ? `'${subject.name}' in request.userInfo.?groups.orValue([])`
    : `request.userInfo.?username.orValue('') == 'system:serviceaccount:${subject.namespace}:${subject.name}'`;

const hasLabel = (key: string) => `variables.target.?labels[?'${key}'].hasValue()`;

const VARIABLES = {
  // The stored object counts, so that Berth cannot make another's its own by labelling it.
  target: "(oldObject == null ? object : oldObject).metadata",
  isHook: `request.kind.kind == '${validatingWebhooks.kind}'`,
  // The same group is the runtime's on a manager, where it writes users' jobs.
  servesAsManager: `authorizer.group('${KUEUE.group}').resource('clusterqueues').subresource('status').check('patch').allowed()`,
};

const IS_CHANGE_HOOK = [
  "hook.failurePolicy == 'Ignore'",
  `hook.?objectSelector.?matchLabels[?'${KUEUE.origin}'].hasValue()`,
  "hook.?rules.orValue([]).all(rule, rule.apiGroups.all(group, !(group in ['', '*'])))",
].join(" && ");

const VALIDATIONS = {
  "Berth may write no webhook configuration but its own change hooks.": `!variables.isHook || (variables.target.?name.orValue('').startsWith('berth-') && ${hasLabel(MARK.manager)})`,
  "A change hook must fail open, select only Berth's copies, and see nothing of the core API group.": `!variables.isHook || object == null || dyn(object).?webhooks.orValue([]).all(hook, ${IS_CHANGE_HOOK})`,
  [`On a worker, Berth may write only objects with the label ${KUEUE.origin}.`]: `variables.isHook || ${hasLabel(KUEUE.origin)} || '${COPY_FINALIZER}' in variables.target.?finalizers.orValue([]) || variables.servesAsManager`,
};

/** The policy and its binding. They judge the requests of `subjects` alone. */
export function workerPolicy(subjects: readonly Subject[]): Manifest[] {
  const resourceRules = [
    writesTo(validatingWebhooks.group, validatingWebhooks.plural),
    writesTo(KUEUE.group, "workloads"),
    writesTo("", "configmaps", "secrets"),
    ...jobRules(EVERY_WRITE).map((rule) => ({ ...rule, apiVersions: ["*"] })),
  ].map((rule) => ({ ...rule, scope: "*" }));
  return boundPolicy(WORKER_POLICY, {
    failurePolicy: "Fail",
    matchConstraints: { resourceRules },
    matchConditions: [{ name: "by-berth", expression: subjects.map(isFrom).join(" || ") }],
    variables: Object.entries(VARIABLES).map(([name, expression]) => ({ name, expression })),
    validations: validationsOf(VALIDATIONS, "Forbidden"),
  });
}
