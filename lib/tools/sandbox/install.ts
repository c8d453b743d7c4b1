import { ignoring } from "../../clients/kube/errors.ts";
import { applyManifest, type Manifest } from "../../controllers/deploy-crds/manifest.ts";
import { namespaces, secrets } from "../../model/api/core.ts";
import { multiKueueClusters } from "../../model/api/kueue.ts";
import { FIELD_MANAGER } from "../../model/api/names.ts";
import type { Cluster } from "./clusters/cluster.ts";

/** Makes Berth's namespace and grants `rbac`, as a cluster's administrator would before a deploy. */
export async function grant({ client }: Cluster, namespace: string, rbac: readonly Manifest[]): Promise<void> {
  const writer = client.with({ fieldManager: FIELD_MANAGER });
  await ignoring([409], writer.create(namespaces, { metadata: { name: namespace } }));
  for (const manifest of rbac) await applyManifest(writer, manifest);
}

/** Calls no change hook: the caller publishes the event. */
export async function registerWorker(manager: Cluster, namespace: string, name: string, kubeconfig: string) {
  const writer = manager.client.with({ fieldManager: FIELD_MANAGER });
  const data = { kubeconfig: Buffer.from(kubeconfig).toString("base64") };
  await writer.apply(secrets, { metadata: { namespace, name }, data });
  const clusterSource = { kubeConfig: { locationType: "Secret", location: name } };
  await writer.apply(multiKueueClusters, { metadata: { name }, spec: { clusterSource } });
}
