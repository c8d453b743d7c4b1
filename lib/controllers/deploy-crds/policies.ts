import { readConfiguration } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { namespaces } from "../../model/api/core.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { selectorPatch } from "../../model/jobs/managed-namespaces.ts";
import { LOG_POLICY, LOG_POLICY_NAME } from "../../model/webhooks/log-policy.ts";
import { ADMITS, jobPolicies } from "./job-policies.ts";
import { boundPolicy, type Manifest, validationsOf } from "./manifest.ts";
import { kueueWrites } from "./registry.ts";
import { RBAC_GROUP } from "./roles.ts";
import { managerPodPolicy } from "./worker-policy.ts";

// A CRD's rules cannot look into a pod template, which is opaque to it. A policy can, and calls no function either.

const POD_SETS = "dyn(object).spec.podSets";

/** A template is stored as it was written, so any part of it may be null. */
const allOf = (name: string, parts: readonly string[], test: string) =>
  `[${parts.map((part) => `dyn(${part}.orValue(null))`).join(", ")}].all(${name}, ${name} == null || ${test})`;

function everyAmount(test: string): string {
  const amounts = allOf("amounts", ["resources.?requests", "resources.?limits"], `amounts.all(name, ${test})`);
  const inResourcesOf = (holder: string) => allOf("resources", [`${holder}.?resources`], amounts);
  const inContainers = allOf(
    "list",
    ["pod.?containers", "pod.?initContainers"],
    `list.all(each, ${inResourcesOf("each")})`,
  );
  return `${POD_SETS}.all(podSet, ${allOf("pod", ["podSet.template.?spec"], `${inContainers} && ${inResourcesOf("pod")}`)})`;
}

const REFUSALS = {
  "spec.podSets: cannot change while quota is reserved": `oldObject == null || !dyn(oldObject).?status.?conditions.orValue([]).exists(c, c.type == 'QuotaReserved' && c.status == 'True') || (oldObject.metadata.?annotations[?'${KUEUE.elasticJob}'].hasValue() && ${ADMITS})`,
  "spec.podSets: at most one may have a minCount": `${POD_SETS}.filter(podSet, has(podSet.minCount)).size() <= 1`,
  "spec.podSets[].template: resources must not name pods, which is counted from the pod set's count":
    everyAmount("name != 'pods'"),
  "spec.podSets[].template: resources must not be negative": everyAmount(
    "amounts[name] == null || !string(amounts[name]).matches('^-[0.]*[1-9]')",
  ),
};

const WARNINGS = {
  "spec.preemptionGates: Berth has no preemption gates, so the Workload may preempt at once":
    "!has(dyn(object).spec.preemptionGates)",
};

function policyFor(name: string, action: "Deny" | "Warn", checks: Readonly<Record<string, string>>) {
  const spec = {
    failurePolicy: action === "Deny" ? "Fail" : "Ignore",
    matchConstraints: { resourceRules: kueueWrites("workloads") },
    matchConditions: [
      { name: "new-pod-sets", expression: `oldObject == null || ${POD_SETS} != dyn(oldObject).spec.podSets` },
    ],
    validations: validationsOf(checks),
  };
  return boundPolicy(name, spec, { validationActions: [action] });
}

const GUARDED = [MARK.pods, MARK.devices, MARK.home, MARK.incomplete, MARK.succeeded];
const annotationOn = (root: string, key: string) => `${root}.metadata.?annotations[?'${key}'].orValue('')`;
const isKept = (key: string) =>
  `${annotationOn("object", key)} == (oldObject == null ? '' : ${annotationOn("oldObject", key)})`;

/** Quota is charged, and given back, by these annotations. */
const ANSWERS_POLICY = {
  failurePolicy: "Fail",
  matchConstraints: { resourceRules: kueueWrites("workloads") },
  matchConditions: [
    {
      name: "new-answers",
      expression: `!(${GUARDED.map(isKept).join(" && ")})`,
    },
  ],
  validations: validationsOf(
    Object.fromEntries(
      GUARDED.map((key) => [
        `Only Berth writes the annotation ${key}. Leave it as it is.`,
        `${isKept(key)} || ${ADMITS}`,
      ]),
    ),
    "Forbidden",
  ),
};

const VISIBILITY_POLICY = {
  failurePolicy: "Ignore",
  matchConstraints: {
    resourceRules: [
      { apiGroups: [RBAC_GROUP], apiVersions: ["v1"], resources: ["roles", "clusterroles"], operations: ["CREATE"] },
    ],
  },
  validations: validationsOf({
    "Berth serves no visibility API, so these rights have no effect. `berth get jobs` shows each job's position.": `!dyn(object).?rules.orValue([]).exists(rule, 'visibility.${KUEUE.group}' in rule.?apiGroups.orValue([]))`,
  }),
};

/** The manager's ValidatingAdmissionPolicies, each followed by its binding. */
export const managerPolicies = (namespace: string): Manifest[] => [
  ...jobPolicies(namespace),
  ...managerPodPolicy(),
  ...boundPolicy("berth-visibility", VISIBILITY_POLICY, { validationActions: ["Warn"] }),
  ...policyFor("berth-workloads", "Deny", REFUSALS),
  ...boundPolicy("berth-pod-answers", ANSWERS_POLICY),
  ...policyFor("berth-workload-features", "Warn", WARNINGS),
  ...boundPolicy(LOG_POLICY_NAME, LOG_POLICY.policy.spec, LOG_POLICY.binding.spec),
];

/** `admit` keeps the policies' parameter up to date. A deploy writes it first, so that they never go without it. */
export async function recordManagedNamespaces(access: ManagerAccess): Promise<void> {
  const key = { name: access.parameters.namespace };
  const own = await access.manager.get(namespaces, key);
  const patch = own && selectorPatch(own, await readConfiguration(access));
  if (patch) await access.manager.patch(namespaces, key, patch);
}
