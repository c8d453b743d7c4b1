import { readControl } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { configMaps } from "../../model/api/core.ts";
import { CONTROL_CONFIG_MAP } from "../../model/api/names.ts";
import { messageOf } from "../../model/api/problems.ts";
import { clusterUid, type Installer } from "./ownership.ts";
import { checkRemoval, REMOVE_BY_HAND, removeFromManager } from "./remove.ts";

/** Where the parameter `manager` pointed before this deploy. */
export interface FormerManager {
  readonly place: string;
  connect(): Promise<Installer>;
}

const notCleared = ({ place }: FormerManager, error: unknown): string =>
  `Berth could not be taken off ${place} (${messageOf(error)}). If that is another cluster and still exists, run there: ${REMOVE_BY_HAND}`;

/**
 * Throws while jobs of the former manager are on workers. Otherwise gives the step that takes Berth off it, which
 * answers with what is left to do by hand. A cluster that has gone must not keep a stack from moving.
 */
export async function planLeaving(current: Installer, former: FormerManager): Promise<() => Promise<string[]>> {
  const here = await clusterUid(current.manager);
  const look = async () => {
    const installer = await former.connect();
    if ((await clusterUid(installer.manager)) === here) return undefined;
    return { installer, verdict: await checkRemoval(installer) };
  };
  const found = await look().catch((error: unknown) => notCleared(former, error));
  if (typeof found !== "object") return async () => (found ? [found] : []);
  if (!found.verdict.allowed) throw new Error(`The stack cannot leave ${former.place}. ${found.verdict.message}`);
  return () =>
    removeFromManager(found.installer).then(
      ({ warnings = [] }) => warnings,
      (error: unknown) => [notCleared(former, error)],
    );
}

/** `serverless deploy` shows no reason of a resource that succeeded, so these wait on the manager for its last step. */
export async function keepWarnings({ manager, parameters }: ManagerAccess, warnings: readonly string[]) {
  const key = { namespace: parameters.namespace, name: CONTROL_CONFIG_MAP };
  if (warnings.length) await manager.patch(configMaps, key, { data: { leftBehind: warnings.join("\n") } });
}

/** Gives them once. */
export async function takeWarnings(access: ManagerAccess): Promise<{ warnings?: string[] }> {
  const control = await readControl(access);
  const text = control?.data?.leftBehind;
  if (!control || !text) return {};
  await access.manager.patch(configMaps, { ...control.metadata, resourceVersion: "" }, { data: { leftBehind: null } });
  return { warnings: [text] };
}
