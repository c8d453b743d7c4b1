import { inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { crdsOf } from "../../controllers/deploy-crds/bundles.ts";
import { crdName, crds, type LiveCrd } from "../../controllers/deploy-crds/crd.ts";
import { workloads } from "../../model/api/kueue/workload.ts";
import { kubeObject } from "../../model/api/meta.ts";

const WRITES_AT_ONCE = 8;

export const storesCurrentVersion = ({ spec }: LiveCrd): boolean =>
  spec.versions.some(({ name, storage }) => storage && name === workloads.version);

export const holdsOlderVersions = ({ status }: LiveCrd): boolean =>
  status?.storedVersions?.some((version) => version !== workloads.version) ?? false;

/**
 * Has the API server store each object anew in the current version: an empty patch does that. Only Kueue can convert
 * the older ones, so it must still be running.
 */
export async function rewriteStoredObjects(manager: KubeClient, live: LiveCrd): Promise<number> {
  const facts = crdsOf(["kueue"]).find(({ resource }) => crdName(resource) === live.metadata.name);
  if (!facts) throw new Error(`CRD ${live.metadata.name} is not one of Kueue's.`);
  const type = { ...facts.resource, schema: kubeObject };
  const found = await manager.listMetadata(type);
  await inParallel(found, WRITES_AT_ONCE, ({ namespace, name }) =>
    ignoring([404], manager.patch(type, { namespace, name }, {})),
  );
  await manager.patchStatus(crds, { name: live.metadata.name }, { storedVersions: [type.version] });
  return found.length;
}
