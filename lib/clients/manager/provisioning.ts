import { admissionChecks, provisioningRequestConfigs } from "../../model/api/kueue.ts";
import { isProvisioningCheck, type ProvisioningCheck, withConfig } from "../../model/provisioning/check.ts";
import type { KubeClient } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";

const REMEMBER_MS = 500;
const MAY_NOT_READ = "Berth may not list ProvisioningRequestConfigs. Apply this release's RBAC to the manager.";

export async function readProvisioningChecks(manager: KubeClient): Promise<ProvisioningCheck[]> {
  const checks = (await manager.list(admissionChecks)).items.filter(isProvisioningCheck);
  const configs = checks.length ? await ignoring([403], manager.list(provisioningRequestConfigs)) : undefined;
  return checks.map((check) =>
    configs ? withConfig(check, configs.items) : { name: check.metadata.name, problem: MAY_NOT_READ },
  );
}

/** Spares a burst of jobs its reads. */
export const recentProvisioningChecks = (manager: KubeClient): Promise<ProvisioningCheck[]> =>
  manager.cache.get("provisioning checks", REMEMBER_MS, () => readProvisioningChecks(manager));
