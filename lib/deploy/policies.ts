import { admissionPolicies, admissionPolicyBindings } from "../api/admission-registration.ts";
import { namespaces } from "../api/core.ts";
import { selectorPatch } from "../jobs/managed-namespaces.ts";
import { LOG_POLICY } from "../logs/policy.ts";
import { readConfiguration } from "../runtime/control.ts";
import type { ManagerAccess } from "../runtime/services.ts";
import { WORKLOAD_POLICIES } from "../validation/workload-policies.ts";
import { jobPolicies } from "../webhooks/job-policies.ts";
import { type Manifest, toManifest } from "./manifest.ts";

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
