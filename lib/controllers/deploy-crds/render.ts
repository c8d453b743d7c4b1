import { dump } from "js-yaml";
import { crdsOf, MANAGER_BUNDLES } from "./bundles.ts";
import { crdManifest } from "./crd.ts";
import { INSTALLED_BY_BERTH, type Manifest, toManifest } from "./manifest.ts";
import { managerPolicies } from "./policies.ts";
import { managerRbac, type WorkerRbacOptions, workerRbac } from "./rbac.ts";
import { managerRegistrations, type WebhookAddress, webhookConfigurations } from "./registry.ts";

/** File name to YAML. */
export type Registry = Map<string, string>;

const toYaml = (manifests: readonly object[]): string =>
  manifests
    .map((each) => dump(each, { noRefs: true, skipInvalid: true, lineWidth: -1, quoteStyle: "double" }))
    .join("---\n");

function registerCrds(registry: Registry, bundles: readonly string[]): void {
  for (const facts of crdsOf(bundles)) registry.set(`crd-${facts.resource.plural}.yaml`, toYaml([crdManifest(facts)]));
}

export interface RenderOptions {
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
  return webhookConfigurations(namespace, registrations, address).map(({ resource, draft }) => {
    const manifest = toManifest(resource, draft);
    // Without the digest, which the two writers would keep taking from each other.
    return { ...manifest, metadata: { name: manifest.metadata.name, ...draft.metadata, labels: INSTALLED_BY_BERTH } };
  });
}

/** Everything that Git holds for one cluster. It touches no cluster, and so can learn no secret. */
export function renderFiles(
  bundles: readonly string[],
  { namespace, worker, grants, apiUrl }: RenderOptions,
): Registry {
  const registry: Registry = new Map();
  registerCrds(registry, bundles);
  if (!worker && !bundles.some((name) => MANAGER_BUNDLES.includes(name))) return registry;
  registry.set("namespace.yaml", toYaml([{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }]));
  if (worker) return registry.set("rbac.yaml", toYaml(workerRbac(namespace, grants)));
  const webhooks = keylessWebhooks(namespace, bundles.includes("volcano"), apiUrl ? { apiUrl } : undefined);
  return registry
    .set("policies.yaml", toYaml(managerPolicies(namespace)))
    .set("rbac.yaml", toYaml(managerRbac(namespace, { gitops: true, carry: grants?.carry })))
    .set("webhooks.yaml", toYaml(webhooks));
}
