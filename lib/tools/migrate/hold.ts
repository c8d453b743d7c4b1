import { setTimeout as sleep } from "node:timers/promises";
import { readControl } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { applyManifests, INSTALLED_BY_BERTH, toManifest } from "../../controllers/deploy-crds/manifest.ts";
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

export async function letGo(access: ManagerAccess, data: Readonly<Record<string, string>> = {}): Promise<void> {
  await access.manager.patch(configMaps, keyFor(access), { data: { ...data, migrating: null } });
}

/**
 * Without a webhook of Kueue's or Berth's, a job that names a queue would run at once on the manager. This refuses it
 * instead. It carries Berth's mark and is none of Berth's policies, so the first deploy deletes it.
 */
export async function refuseNewJobs({ manager }: ManagerAccess): Promise<void> {
  const metadata = { name: NOT_DEPLOYED_POLICY };
  const message = "This cluster is moving from Kueue to Berth. Submit the job again when Berth is deployed.";
  const spec = {
    matchConstraints: { resourceRules: jobRules(["CREATE"]), objectSelector: withLabel(KUEUE.queueName) },
    validations: [{ expression: "false", message, reason: "Forbidden" }],
  };
  const binding = { metadata, spec: { policyName: metadata.name, validationActions: ["Deny"] } };
  await applyManifests(manager, [
    toManifest(admissionPolicies, { metadata, spec }),
    toManifest(admissionPolicyBindings, binding),
  ]);
  await sleep(POLICY_LOAD_MS);
}
