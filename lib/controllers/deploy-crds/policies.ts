import { readConfiguration } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { admissionPolicies, admissionPolicyBindings } from "../../model/api/admission-registration.ts";
import { namespaces } from "../../model/api/core.ts";
import { selectorPatch } from "../../model/jobs/managed-namespaces.ts";
import { LOG_POLICY } from "../../model/webhooks/log-policy.ts";
import { jobPolicies } from "./job-policies.ts";
import { type Manifest, toManifest } from "./manifest.ts";
import { WORKLOAD_POLICIES } from "./workload-policies.ts";

/** The manager's ValidatingAdmissionPolicies, each followed by its binding. */
export function managerPolicies(namespace: string): Manifest[] {
  return [...jobPolicies(namespace), ...WORKLOAD_POLICIES, LOG_POLICY].flatMap(({ policy, binding }) => [
    toManifest(admissionPolicies, policy),
    toManifest(admissionPolicyBindings, binding),
  ]);
}

/** `admit` keeps the policies' parameter up to date. A deploy writes it first, so that they never go without it. */
export async function recordManagedNamespaces(access: ManagerAccess): Promise<void> {
  const key = { name: access.parameters.namespace };
  const own = await access.manager.get(namespaces, key);
  const patch = own && selectorPatch(own, await readConfiguration(access));
  if (patch) await access.manager.patch(namespaces, key, patch);
}
