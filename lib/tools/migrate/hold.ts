import { setTimeout as sleep } from "node:timers/promises";
import { ignoring } from "../../clients/kube/errors.ts";
import { readControl } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import {
  applyManifests,
  INSTALLED_BY_BERTH,
  toManifest,
  waitUntilClear,
} from "../../controllers/deploy-crds/manifest.ts";
import { NO_STACK } from "../../controllers/deploy-crds/ownership.ts";
import { NOT_DEPLOYED_POLICY } from "../../controllers/deploy-crds/webhooks.ts";
import { admissionPolicies, admissionPolicyBindings } from "../../model/api/admission-registration.ts";
import { configMaps } from "../../model/api/core.ts";
import { CONTROL_CONFIG_MAP, KUEUE } from "../../model/api/names.ts";
import { jobRules, withLabel } from "../../model/webhooks/job-registrations.ts";

/** Longer than a function remembers that it need not stand by. */
const STAND_BY_MS = 6000;
/** An API server loads new policies once a second. */
export const POLICY_LOAD_MS = 1500;

const keyFor = ({ parameters: { namespace } }: ManagerAccess) => ({ namespace, name: CONTROL_CONFIG_MAP });

/** Makes the functions stand by whether or not Kueue runs, also if the command is interrupted. */
export async function hold(access: ManagerAccess, direction: "apply" | "back"): Promise<void> {
  const control = await readControl(access);
  const data = { migrating: direction };
  if (control) await access.manager.patch(configMaps, keyFor(access), { data });
  else await access.manager.create(configMaps, { metadata: { ...keyFor(access), labels: INSTALLED_BY_BERTH }, data });
  if ((control?.data?.stack ?? NO_STACK) !== NO_STACK) await sleep(STAND_BY_MS);
}

export async function releaseHold(access: ManagerAccess, data: Readonly<Record<string, string>> = {}): Promise<void> {
  await access.manager.patch(configMaps, keyFor(access), { data: { ...data, migrating: null } });
}

/**
 * Without a webhook of Kueue's or Berth's, a job that names a queue would run at once on the manager. This refuses it
 * instead. It carries Berth's mark and is none of Berth's policies, so the first deploy deletes it.
 */
export async function refuseNewJobs({ manager, parameters }: ManagerAccess): Promise<void> {
  const metadata = { name: NOT_DEPLOYED_POLICY };
  const message = "This cluster is moving from Kueue to Berth. Submit the job again when Berth is deployed.";
  // Kueue's webhooks are still there and would refuse a job first, so a ConfigMap shows when the policy is in force.
  const probe = { metadata: { ...metadata, namespace: parameters.namespace, labels: { [KUEUE.queueName]: "probe" } } };
  const probeRule = {
    apiGroups: [configMaps.group],
    apiVersions: [configMaps.version],
    resources: [configMaps.plural],
    resourceNames: [metadata.name],
    operations: ["CREATE"],
  };
  const spec = {
    matchConstraints: {
      resourceRules: [...jobRules(["CREATE"]), probeRule],
      objectSelector: withLabel(KUEUE.queueName),
    },
    validations: [{ expression: "false", message, reason: "Forbidden" }],
  };
  const binding = { metadata, spec: { policyName: metadata.name, validationActions: ["Deny"] } };
  await applyManifests(manager, [
    toManifest(admissionPolicies, { metadata, spec }),
    toManifest(admissionPolicyBindings, binding),
  ]);
  await waitUntilClear(async () => {
    const taken = await ignoring([403], manager.with({ dryRun: true }).create(configMaps, probe));
    return taken && `the policy ${metadata.name} is not in force`;
  });
  // For the manager's other API servers.
  await sleep(POLICY_LOAD_MS);
}
