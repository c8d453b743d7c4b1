import { type Configuration, holdsBrake, parseConfiguration } from "../../model/api/configuration.ts";
import { configMaps, type Lease, leases, namespaces } from "../../model/api/core.ts";
import { CONTROL_CONFIG_MAP, KUEUE } from "../../model/api/names.ts";
import type { Owner } from "../../model/copies/copy.ts";
import { all } from "../async.ts";
import type { ManagerAccess, Services } from "../services.ts";

export const KUEUE_LEADER_LEASE = "c1f6bfd2.kueue.x-k8s.io";

const RECHECK_MS = 5000;

const readConfigMap = ({ manager, parameters }: ManagerAccess, name: string) =>
  manager.get(configMaps, { namespace: parameters.namespace, name });

export const readControl = (access: ManagerAccess) => readConfigMap(access, CONTROL_CONFIG_MAP);

export const isPaused = async (access: ManagerAccess): Promise<boolean> => holdsBrake(await readControl(access));

export function isLeaseHeld(lease: Lease | undefined, nowMs: number): boolean {
  const { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } = lease?.spec ?? {};
  return Boolean(holderIdentity) && Date.parse(renewTime) + leaseDurationSeconds * 1000 > nowMs;
}

/** Why this deployment must leave the manager alone, if it must. */
export function whyStandBy(
  services: Pick<Services, "manager" | "parameters" | "stack" | "now">,
): Promise<string | undefined> {
  const lifetimeMs = (why: string | undefined) => (why ? 0 : RECHECK_MS);
  return services.manager.cache.get("stand-by", lifetimeMs, async () => {
    const leaseKey = { namespace: services.parameters.namespace, name: KUEUE_LEADER_LEASE };
    const [control, kueue] = await all([readControl(services), services.manager.get(leases, leaseKey)]);
    const owner = control?.data?.stack;
    if (owner && owner !== services.stack) return `the stack ${owner} owns this manager`;
    if (control?.data?.migrating) return "berth migrate is moving this manager";
    return isLeaseHeld(kueue, services.now()) ? "Kueue is running on this manager" : undefined;
  });
}

export async function readConfiguration(access: ManagerAccess): Promise<Configuration> {
  return parseConfiguration((await readConfigMap(access, KUEUE.configMap))?.data?.[KUEUE.configKey]).configuration;
}

export const recentConfiguration = (access: ManagerAccess) =>
  access.manager.cache.get("configuration", RECHECK_MS, () => readConfiguration(access));

/** Tells this manager's copies from those of another with the same origin. */
export function managerUid({ manager }: ManagerAccess): Promise<string> {
  return manager.cache.get("manager UID", 10 * 60_000, async () => {
    const uid = (await manager.getMetadata(namespaces, { name: "kube-system" }))?.uid;
    if (!uid) throw new Error("The manager has no kube-system namespace.");
    return uid;
  });
}

export async function ownerOf(access: ManagerAccess): Promise<Owner> {
  return { origin: access.parameters.origin, managerUid: await managerUid(access) };
}
