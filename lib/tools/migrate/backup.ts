import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { pathOf } from "../../clients/kube/paths.ts";
import { retrying } from "../../clients/kube/retry.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { crds } from "../../controllers/deploy-crds/crd.ts";
import { awaitEstablished } from "../../controllers/deploy-crds/install.ts";
import { INSTALLED_BY_BERTH } from "../../controllers/deploy-crds/manifest.ts";
import { isBerths } from "../../controllers/deploy-crds/preflight.ts";
import { configMaps } from "../../model/api/core.ts";
import { CALLERS, callerKind, deployments, type Installation, type WholeObject, wholeObject } from "./installation.ts";

export const BACKUP_CONFIG_MAP = "berth-kueue-backup";
const KEY = "kueue.json.gz";

const backup = z.object({
  crds: z.record(z.string(), wholeObject).default({}),
  callers: z.record(z.string(), z.object({ kind: callerKind, object: wholeObject })).default({}),
  replicas: z.record(z.string(), z.int()).default({}),
});

/** What `--apply` changed of Kueue, as it was, so that `--back` needs none of Kueue's manifests. */
export type Backup = z.infer<typeof backup>;

const keyFor = ({ parameters: { namespace } }: ManagerAccess) => ({ namespace, name: BACKUP_CONFIG_MAP });

export async function readBackup(access: ManagerAccess): Promise<Backup | undefined> {
  const packed = (await access.manager.get(configMaps, keyFor(access)))?.binaryData?.[KEY];
  return packed ? backup.parse(JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString())) : undefined;
}

export const deleteBackup = (access: ManagerAccess) => access.manager.delete(configMaps, keyFor(access));

function portable({ metadata: { name, labels, annotations }, status: _status, ...rest }: WholeObject): WholeObject {
  return { ...rest, metadata: { name, labels, annotations, uid: "", resourceVersion: "" } };
}

/** Adds to what is saved. What an interrupted run has changed already is not Kueue's any more, and replaces nothing. */
export async function saveBackup(access: ManagerAccess, installation: Installation): Promise<void> {
  const saved = (await readBackup(access)) ?? backup.parse({});
  for (const crd of installation.crds) if (!isBerths(crd)) saved.crds[crd.metadata.name] = portable(crd);
  for (const { kind, object } of installation.callers)
    saved.callers[`${kind}/${object.metadata.name}`] = { kind, object: portable(object) };
  for (const { metadata, spec } of installation.deployments)
    if (spec.replicas) saved.replicas[metadata.name] = spec.replicas;
  const binaryData = { [KEY]: gzipSync(JSON.stringify(saved)).toString("base64") };
  await access.manager.apply(configMaps, { metadata: { ...keyFor(access), labels: INSTALLED_BY_BERTH }, binaryData });
}

/** A replacement, since a patch would leave parts of Berth's schema in it. */
async function restoreCrd(manager: KubeClient, saved: WholeObject): Promise<void> {
  const { name } = saved.metadata;
  const replace = async () => {
    const live = await manager.getMetadata(crds, { name });
    if (!live || !isBerths({ metadata: live })) return;
    const body = { ...saved, metadata: { ...saved.metadata, resourceVersion: live.resourceVersion } };
    await manager.connection.call("PUT", pathOf(crds, { name }), { body });
  };
  await retrying(() => Number.POSITIVE_INFINITY, replace);
  await awaitEstablished(manager, name);
}

/** Kueue's webhooks fail closed, so from here until Kueue answers no job gets past its queue. */
export async function restoreApi({ manager }: ManagerAccess, saved: Backup): Promise<void> {
  for (const crd of Object.values(saved.crds)) await restoreCrd(manager, crd);
  for (const { kind, object } of Object.values(saved.callers))
    await ignoring([409], manager.create(CALLERS[kind], object));
}

/** Names the Deployments that it scaled up. */
export async function restoreReplicas({ manager, parameters }: ManagerAccess, saved: Backup): Promise<string[]> {
  const scaled: string[] = [];
  for (const [name, replicas] of Object.entries(saved.replicas)) {
    const key = { namespace: parameters.namespace, name };
    if (await ignoring([404], manager.patch(deployments, key, { spec: { replicas } }))) scaled.push(name);
  }
  return scaled;
}
