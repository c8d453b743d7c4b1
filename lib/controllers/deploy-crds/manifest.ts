import * as z from "zod";
import { pollUntil } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { admissionPolicies, admissionPolicyBindings } from "../../model/api/admission-registration.ts";
import { isReflectedIn } from "../../model/api/merge-patch.ts";
import {
  apiVersionOf,
  type Draft,
  digestOf,
  displayName,
  groupOf,
  objectMeta,
  type Resource,
  type ResourceType,
} from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";

const MAX_WAIT_MS = 120_000;

/** Asks until `obstacle` gives nothing. Throws the last obstacle if that takes over two minutes. */
export async function waitUntilClear(obstacle: () => Promise<string | undefined>): Promise<void> {
  let found: string | undefined;
  const isClear = async () => {
    found = await obstacle();
    return found === undefined;
  };
  if (!(await pollUntil(MAX_WAIT_MS, isClear))) throw new Error(`After ${MAX_WAIT_MS / 1000} s, ${found}.`);
}

/** A whole object, as it would stand in a YAML file. */
export interface Manifest extends Draft {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string | undefined;
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  };
}

export const INSTALLED_BY_BERTH = { [MARK.installedBy]: "berth" };

/** Tells when a field has left a manifest, which a comparison with the live object cannot. */
const DIGEST = "berth.dev/digest";

const anyObject = z.looseObject({ metadata: objectMeta });

/** Gives `draft` its type and Berth's mark. */
export function toManifest(type: Pick<ResourceType, "group" | "version" | "kind">, draft: Draft): Manifest {
  const { name, namespace, labels, annotations } = objectMeta.parse(draft.metadata);
  const metadata = {
    name,
    ...(namespace && { namespace }),
    labels: { ...labels, ...INSTALLED_BY_BERTH },
    annotations: { ...annotations, [DIGEST]: digestOf(draft) },
  };
  return { apiVersion: apiVersionOf(type), kind: type.kind, ...draft, metadata };
}

/** A ValidatingAdmissionPolicy and its binding, which denies unless `binding` says otherwise. */
export const boundPolicy = (name: string, spec: object, binding?: object): Manifest[] => [
  toManifest(admissionPolicies, { metadata: { name }, spec }),
  toManifest(admissionPolicyBindings, {
    metadata: { name },
    spec: { policyName: name, validationActions: ["Deny"], ...binding },
  }),
];

/** `checks` has, for each message, the expression that must hold. */
export const validationsOf = (checks: Readonly<Record<string, string>>, reason?: "Forbidden") =>
  Object.entries(checks).map(([message, expression]) => ({ expression, message, ...(reason && { reason }) }));

/** Holds for the built-in kinds that Berth installs, whose plurals are all regular. */
export function resourceOf({ apiVersion, kind, metadata }: Manifest): Resource<z.infer<typeof anyObject>> {
  return {
    group: groupOf(apiVersion),
    version: apiVersion.slice(apiVersion.indexOf("/") + 1),
    kind,
    plural: `${kind.toLowerCase().replace(/s$/, "se").replace(/y$/, "ie")}s`,
    namespaced: metadata.namespace !== undefined,
    schema: anyObject,
  };
}

/** Server-side apply, sent only if the object differs. Says whether it was sent. */
export async function applyManifest(client: KubeClient, manifest: Manifest): Promise<boolean> {
  const resource = resourceOf(manifest);
  if (isReflectedIn(await client.get(resource, manifest.metadata), manifest)) return false;
  await client.apply(resource, manifest);
  return true;
}

/** Applies them in order, and names those that it wrote. */
export async function applyManifests(client: KubeClient, manifests: readonly Manifest[]): Promise<string[]> {
  const written: string[] = [];
  for (const manifest of manifests) {
    if (await applyManifest(client, manifest)) written.push(`${manifest.kind} ${displayName(manifest.metadata)}`);
  }
  return written;
}
