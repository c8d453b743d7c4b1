import { configMaps, namespaces } from "../api/core.ts";
import { DEFINITION_KINDS, KINDS_WITH_READ_STATUS } from "../api/definitions.ts";
import { shortHash } from "../api/meta.ts";
import { CONTROL_CONFIG_MAP, COPY_FINALIZER, FIELD_MANAGER, KUEUE, MARK } from "../api/names.ts";
import { provisioningRequests } from "../api/provisioning.ts";
import type { Labels } from "../api/selector.ts";
import type { Owner } from "../copies/copy.ts";
import { jobRules, podRule, withLabel } from "./job-registrations.ts";
import type { Registration, Rule } from "./registration.ts";

// A function cannot keep a watch open, so API servers report changes through a webhook that always allows.

const EVERY_WRITE = ["CREATE", "UPDATE", "DELETE"] as const;

const notBerths = {
  name: "not-berths-own",
  expression: `!has(request.options.fieldManager) || request.options.fieldManager != '${FIELD_MANAGER}'`,
};

function hook(name: string, rules: readonly Rule[], narrowing: Partial<Registration> = {}): Registration {
  return {
    stage: "Validating",
    route: "notify",
    name: `${name}.changes.berth.dev`,
    rules,
    failurePolicy: "Ignore",
    sideEffects: "NoneOnDryRun",
    timeoutSeconds: 3,
    ...narrowing,
    matchConditions: [notBerths, ...(narrowing.matchConditions ?? [])],
  };
}

const rule = (group: string, version: string, ...resources: string[]): Rule => ({
  apiGroups: [group],
  apiVersions: [version],
  resources,
  operations: EVERY_WRITE,
});

const kueueRule = (...resources: string[]) => rule(KUEUE.group, "v1beta2", ...resources);
const ANSWERS = rule(provisioningRequests.group, "*", `${provisioningRequests.plural}/status`);
const jobWrites = () => jobRules(EVERY_WRITE, ["status"]);

/** Namespaces and ConfigMaps change often in ways that do not matter, so they have narrower hooks of their own. */
const definitionRules = () =>
  DEFINITION_KINDS.filter((each) => each !== namespaces && each !== configMaps).map((each) =>
    rule(
      each.group,
      each.version,
      each.plural,
      ...(KINDS_WITH_READ_STATUS.includes(each) ? [`${each.plural}/status`] : []),
    ),
  );

const readiness = (root: string) =>
  `${root}.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')`;

/** A kubelet writes a pod's status often, and little of that matters to its Workload. */
const POD_HAS_NEWS = {
  name: "has-news",
  expression: [
    "request.operation != 'UPDATE'",
    "object.status.?phase != oldObject.status.?phase",
    `${readiness("object")} != ${readiness("oldObject")}`,
    "object.metadata.?labels != oldObject.metadata.?labels",
  ].join(" || "),
};

function podHooks(owned: Labels = {}): Registration[] {
  const selectors = { "queued-pods": KUEUE.managed, "elastic-pods": MARK.elastic };
  return Object.entries(selectors).map(([name, label]) =>
    hook(name, [podRule(EVERY_WRITE, "status")], {
      objectSelector: { matchLabels: { ...owned, [label]: "true" } },
      matchConditions: [POD_HAS_NEWS],
    }),
  );
}

/** For the work that users make on a worker. The webhook that queues it gives it the manager's label. */
export function inPlaceHookRegistrations({ managerUid }: Owner): Registration[] {
  const matchLabels = { [MARK.manager]: managerUid };
  return [
    hook("queued-jobs", jobWrites(), { objectSelector: { matchLabels, ...withLabel(KUEUE.queueName) } }),
    ...podHooks(matchLabels),
  ];
}

const wasJobThatIs = (...types: string[]) => `(request.kind.group == 'batch'
  && oldObject.?status.?conditions.orValue([]).exists(c, c.type in ${JSON.stringify(types)} && c.status == 'True'))`;

/** Kubernetes' collector deletes the Workload of a job that has ended, and that is reported. */
const IS_NOT_SETTLED = {
  name: "is-not-settled",
  expression: `request.operation != 'DELETE' || !oldObject.metadata.?labels[?'${MARK.finished}'].hasValue() && !${wasJobThatIs("Complete", "Failed")}`,
};

export function managerHookRegistrations(namespace: string): Registration[] {
  const ownConfigMaps = `request.namespace == '${namespace}' && request.name in ['${KUEUE.configMap}', '${CONTROL_CONFIG_MAP}']`;
  const relabelled = "request.operation != 'UPDATE' || object.metadata.?labels != oldObject.metadata.?labels";
  return [
    hook("queued-jobs", jobWrites(), { objectSelector: withLabel(KUEUE.queueName), matchConditions: [IS_NOT_SETTLED] }),
    hook("managed-jobs", jobWrites(), { objectSelector: withLabel(MARK.managed), matchConditions: [IS_NOT_SETTLED] }),
    ...podHooks(),
    hook("queues", [
      kueueRule("workloads", "workloads/status", "provisioningrequestconfigs"),
      ...definitionRules(),
      rule("scheduling.volcano.sh", "v1beta1", "queues"),
    ]),
    hook("provisioning", [ANSWERS], { objectSelector: withLabel(MARK.workloadUid) }),
    hook("namespaces", [{ ...rule("", "v1", "namespaces"), operations: ["UPDATE"] }], {
      matchConditions: [{ name: "relabelled", expression: relabelled }],
    }),
    hook("configuration", [rule("", "v1", "configmaps")], {
      matchConditions: [{ name: "berths", expression: ownConfigMaps }],
    }),
  ];
}

export interface HookOwner {
  readonly origin: string;
  readonly managerUid: string;
  readonly cluster: string;
}

/** A worker reports only the copies that were made for it, by this manager, and only once they have something to say. */
export function workerHookRegistrations({ origin, managerUid, cluster }: HookOwner): Registration[] {
  const annotation = (key: string) =>
    `(object == null ? oldObject : object).metadata.?annotations[?'${key}'].orValue('')`;
  const ours = {
    name: "ours",
    expression: `${annotation(MARK.manager)} == '${managerUid}' && ${annotation(MARK.cluster)} == '${cluster}'`,
  };
  // Until its first pod exists, a Job's controller reports nothing but the suspension that Berth itself set and lifted.
  const hasNews = {
    name: "has-news",
    expression: [
      "request.?subResource.orValue('') != 'status'",
      "request.kind.group != 'batch'",
      "has(oldObject.status.startTime)",
      "object.status.?active.orValue(0) > 0",
      "object.status.?conditions.orValue([]).exists(c, c.type != 'Suspended')",
    ].join(" || "),
  };
  // Another write follows each of these: the Job controller counts the ended pods, or the collector drops its finalizer.
  // Nor does anything depend on the deletion of a Job that has succeeded, once its finalizer is off.
  const uncounted = (field: string) => `size(object.status.?uncountedTerminatedPods.?${field}.orValue([])) > 0`;
  const isSettled = {
    name: "is-settled",
    expression: `request.operation == 'DELETE'
      ? !(request.options.?propagationPolicy.orValue('') == 'Foreground' || ${wasJobThatIs("Complete")})
        || '${COPY_FINALIZER}' in oldObject.metadata.?finalizers.orValue([])
      : request.kind.group != 'batch' || request.?subResource.orValue('') != 'status' || !(${uncounted("succeeded")} || ${uncounted("failed")})`,
  };
  // A worker's Kueue may patch a waiting copy and change nothing. When it starts a Job, the Job's status follows.
  const startsJob =
    "request.kind.group == 'batch' && oldObject.spec.?suspend.orValue(false) && !object.spec.?suspend.orValue(false)";
  const isEdited = {
    name: "is-edited",
    expression: [
      "request.operation != 'UPDATE'",
      "request.?subResource.orValue('') == 'status'",
      "has(object.metadata.deletionTimestamp)",
      `(object.?spec != oldObject.?spec && !(${startsJob}))`,
    ].join(" || "),
  };
  // Of an offered Workload, Berth reads the verdicts alone. It learns of the pods' readiness from the copy.
  const verdicts = (root: string) => `${root}.?status.?conditions.orValue([]).filter(c, c.type != 'PodsReady')`;
  const hasVerdict = {
    name: "has-verdict",
    expression: `request.kind.kind != 'Workload' || ${verdicts("object")} != ${verdicts("oldObject")}`,
  };
  const objectSelector = { matchLabels: { [KUEUE.origin]: origin } };
  return [
    hook("copies", [...jobWrites(), kueueRule("workloads/status"), ANSWERS], {
      objectSelector,
      matchConditions: [ours, hasNews, isSettled, isEdited, hasVerdict],
    }),
    hook("offers", [{ ...kueueRule("workloads"), operations: ["DELETE"] }], {
      objectSelector,
      matchConditions: [ours],
    }),
  ];
}

/** Two MultiKueueClusters, or two managers, may reach one API server. */
export const hookNameFor = ({ origin, managerUid }: Owner, cluster: string): string =>
  `berth-${origin}-${cluster}`
    .toLowerCase()
    .replace(/[^a-z0-9-]/g, "-")
    .slice(0, 200)
    .concat("-", shortHash(`${managerUid}/${origin}/${cluster}`));

/** The name of both configurations through which a worker queues in place. */
export const inPlaceHookName = (owner: Owner, cluster: string): string => `${hookNameFor(owner, cluster)}-in-place`;
