import * as z from "zod";
import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { isConflict } from "../../clients/kube/errors.ts";
import { retryingBriefly } from "../../clients/kube/retry.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { admissionPolicies, admissionPolicyBindings } from "../../model/api/admission-registration.ts";
import { leases } from "../../model/api/core.ts";
import { isReflectedIn } from "../../model/api/merge-patch.ts";
import { apiVersionOf, digestOf, type ObjectMeta, objectMeta, type ResourceType } from "../../model/api/meta.ts";
import { LOG_POLICY, LOG_POLICY_NAME } from "../../model/webhooks/log-policy.ts";

/**
 * An API server loads changed policies once a second, and creation times are cut to the second. The rest is for a busy
 * server, and for the clocks of several.
 */
const LOADED_WITHIN_MS = 6000;

const { metadata } = LOG_POLICY.policy;

const withSpec = z.object({ metadata: objectMeta, spec: z.record(z.string(), z.unknown()) });

/** Fields that would let some requests pass unchecked. The API server fills in the selectors as empty ones. */
const NARROWING =
  /"(matchConditions|matchResources|matchLabels|matchExpressions|excludeResourceRules|resourceNames|paramKind)"/;

const createdMs = ({ creationTimestamp }: ObjectMeta) => Date.parse(creationTimestamp ?? "");

/**
 * A time by the manager's clock since which these objects have had their present specs. Kubernetes counts the edits of a
 * spec but does not date them, so the first call after an edit creates a Lease named for the counts, and its age is used.
 */
async function unchangedSinceMs({ manager, parameters }: ManagerAccess, parts: readonly [ObjectMeta, ObjectMeta]) {
  if (parts.every(({ generation }) => generation === 1)) return Math.max(...parts.map(createdMs));
  const name = `${LOG_POLICY_NAME}-${digestOf(parts.map(({ uid, generation }) => [uid, generation]))}`;
  const key = { namespace: parameters.namespace, name };
  const owner = { apiVersion: apiVersionOf(admissionPolicies), kind: admissionPolicies.kind, ...metadata };
  const draft = { metadata: { ...key, ownerReferences: [{ ...owner, uid: parts[0].uid }] } };
  const lease = await retryingBriefly(
    async () => (await manager.get(leases, key)) ?? manager.create(leases, draft),
    isConflict,
  );
  return createdMs(lease.metadata);
}

async function readIntact(manager: KubeClient, type: ResourceType, wanted: object): Promise<ObjectMeta | undefined> {
  const live = await manager.get({ ...type, schema: withSpec }, metadata);
  const isIntact = live && isReflectedIn(live.spec, wanted) && !NARROWING.test(JSON.stringify(live.spec));
  return isIntact ? live.metadata : undefined;
}

/**
 * Every LogRequest created from this time on has passed the policy as it is now, since an API server dates an object
 * before it validates it. Undefined if the policy is absent, or has been altered.
 */
export async function guardedSinceMs(access: ManagerAccess): Promise<number | undefined> {
  const [policy, binding] = await all([
    readIntact(access.manager, admissionPolicies, LOG_POLICY.policy.spec),
    readIntact(access.manager, admissionPolicyBindings, LOG_POLICY.binding.spec),
  ]);
  return policy && binding && (await unchangedSinceMs(access, [policy, binding])) + LOADED_WITHIN_MS;
}
