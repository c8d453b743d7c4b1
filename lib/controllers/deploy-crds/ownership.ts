import type { KubeClient } from "../../clients/kube/client.ts";
import { isConflict } from "../../clients/kube/errors.ts";
import { retryingBriefly } from "../../clients/kube/retry.ts";
import { readControl } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { validatingWebhooks } from "../../model/api/admission-registration.ts";
import { type ConfigMap, configMaps, namespaces } from "../../model/api/core.ts";
import type { MergePatch } from "../../model/api/merge-patch.ts";
import { CONTROL_CONFIG_MAP } from "../../model/api/names.ts";
import { INSTALLED_BY_BERTH } from "./manifest.ts";
import { NAMESPACE_ANNOTATION, WEBHOOK_CONFIGURATION } from "./registry.ts";

/** The manager, as one stack sees it. */
export interface Installer extends ManagerAccess {
  readonly stack: string;
  readonly apiUrl: string;
  readonly apiCaBundle?: string | undefined;
}

/** Stands in `stack` after a removal. Functions that outlive the removal see that the manager is not theirs. */
export const NO_STACK = "none";
const RELEASED = { data: { stack: NO_STACK, removing: null } };

/** Read afresh, since one invocation may work on two managers. */
export async function clusterUid(client: KubeClient): Promise<string> {
  const uid = (await client.getMetadata(namespaces, { name: "kube-system" }))?.uid;
  if (!uid) throw new Error(`${client.connection.name} has no kube-system namespace.`);
  return uid;
}

/** The stack has claimed the manager, and no deploy of it has come to its end there. */
export const isInstalling = ({ stack }: Installer, control: ConfigMap | undefined): boolean =>
  ownerIn(control) === stack && control?.data?.installing === stack;

/** A stack that has begun to leave owns the manager until it has finished. */
export function ownerIn(control: ConfigMap | undefined): string | undefined {
  const { stack, removing } = control?.data ?? {};
  return stack && stack !== NO_STACK ? stack : removing;
}

/** The control ConfigMap in this stack's namespace, and that of an earlier install into another namespace. */
async function readControls({ manager, parameters }: ManagerAccess) {
  const installed = await manager.getMetadata(validatingWebhooks, { name: WEBHOOK_CONFIGURATION });
  const earlier = installed?.annotations?.[NAMESPACE_ANNOTATION] ?? parameters.namespace;
  const readIn = (namespace: string) => readControl({ manager, parameters: { ...parameters, namespace } });
  return {
    here: await readIn(parameters.namespace),
    elsewhere: earlier === parameters.namespace ? undefined : await readIn(earlier),
  };
}

/** Gives the control ConfigMaps, and throws if either names another stack. */
export async function refuseForeignManager(installer: Installer) {
  const controls = await readControls(installer);
  for (const control of [controls.here, controls.elsewhere]) {
    const owner = ownerIn(control);
    if (!owner || owner === installer.stack) continue;
    const patch = JSON.stringify(RELEASED);
    const release = `kubectl -n ${control?.metadata.namespace} patch configmap ${CONTROL_CONFIG_MAP} -p '${patch}'`;
    throw new Error(
      `This manager belongs to the stack ${owner}, so nothing was changed. Remove that stack, or take the manager from it with ${release} and deploy again.`,
    );
  }
  return controls;
}

/** Writes to the control ConfigMap, whatever its version. */
export const patchControl = ({ manager, parameters: { namespace } }: ManagerAccess, patch: MergePatch) =>
  manager.patch(configMaps, { namespace, name: CONTROL_CONFIG_MAP }, patch);

/** Writes to the control ConfigMap only while this stack owns the manager. `admit` writes it too, hence the retries. */
export function patchOwnControl(installer: Installer, data: Readonly<Record<string, string | null>>) {
  return retryingBriefly(async () => {
    const control = await readControl(installer);
    if (!control || ownerIn(control) !== installer.stack) throw new Error("The manager has just left this stack.");
    return installer.manager.patch(configMaps, control.metadata, { data });
  }, isConflict);
}

/** The write is conditional on what was read, so of two stacks that deploy at once, one is refused. */
export function claim(installer: Installer): Promise<void> {
  const { manager, parameters, stack } = installer;
  return retryingBriefly(async () => {
    const { here, elsewhere } = await refuseForeignManager(installer);
    const data = { stack, ...(ownerIn(elsewhere) !== stack && { installing: stack }) };
    if (!here) {
      const metadata = { namespace: parameters.namespace, name: CONTROL_CONFIG_MAP, labels: INSTALLED_BY_BERTH };
      await manager.create(configMaps, { metadata, data });
    } else if (here.data?.stack !== stack) {
      await manager.patch(configMaps, here.metadata, { data: { ...data, removing: null } });
    }
    if (elsewhere && ownerIn(elsewhere)) await manager.patch(configMaps, elsewhere.metadata, RELEASED);
  }, isConflict);
}
