import { dump } from "js-yaml";
import { crdsOf, MANAGER_BUNDLES } from "./bundles.ts";
import { crdManifest } from "./crd.ts";
import { INSTALLED_BY_BERTH, type Manifest } from "./manifest.ts";
import { managerPolicies } from "./policies.ts";
import { managerRbac, type WorkerRbacOptions, workerRbac } from "./rbac.ts";
import { managerRegistrations, NAMESPACE_ANNOTATION, type WebhookAddress, webhookConfigurations } from "./registry.ts";

const toYaml = (manifests: readonly object[]): string =>
  manifests
    .map((each) => dump(each, { noRefs: true, skipInvalid: true, lineWidth: -1, quoteStyle: "double" }))
    .join("---\n");

interface RenderOptions {
  readonly namespace: string;
  /** The files are for a worker, which has other rights and no webhooks of the manager's. */
  readonly worker?: boolean | undefined;
  readonly grants?: WorkerRbacOptions;
  readonly apiUrl?: string | undefined;
}

/**
 * No entry whose URL holds a key is written. `webhooks` is a list keyed by name, so `deploy-crds` adds those entries
 * and applying these files again leaves them in place.
 */
function keylessWebhooks(namespace: string, volcano: boolean, address: WebhookAddress | undefined): Manifest[] {
  const registrations = managerRegistrations(namespace, { volcano });
  // Without the digest, which the two writers would keep taking from each other.
  const marks = { annotations: { [NAMESPACE_ANNOTATION]: namespace }, labels: INSTALLED_BY_BERTH };
  const configurations = webhookConfigurations(namespace, registrations, address);
  return configurations.map((each) => ({ ...each, metadata: { name: each.metadata.name, ...marks } }));
}

/** Everything that Git holds for one cluster, as YAML by file name. It touches no cluster, and so can learn no secret. */
export function renderFiles(bundles: readonly string[], { namespace, worker, grants, apiUrl }: RenderOptions) {
  const files = new Map<string, string>();
  for (const facts of crdsOf(bundles)) files.set(`crd-${facts.resource.plural}.yaml`, toYaml([crdManifest(facts)]));
  if (!worker && !bundles.some((name) => MANAGER_BUNDLES.includes(name))) return files;
  files.set("namespace.yaml", toYaml([{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }]));
  if (worker) return files.set("rbac.yaml", toYaml(workerRbac(namespace, grants)));
  const webhooks = keylessWebhooks(namespace, bundles.includes("volcano"), apiUrl ? { apiUrl } : undefined);
  return files
    .set("policies.yaml", toYaml(managerPolicies(namespace)))
    .set("rbac.yaml", toYaml(managerRbac(namespace, { gitops: true, carry: grants?.carry })))
    .set("webhooks.yaml", toYaml(webhooks));
}
