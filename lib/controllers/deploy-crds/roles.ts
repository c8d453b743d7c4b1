import { type Manifest, toManifest } from "./manifest.ts";

export const RBAC_GROUP = "rbac.authorization.k8s.io";

export interface PolicyRule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
  readonly resourceNames?: readonly string[];
}

export type Subject =
  | { readonly kind: "Group"; readonly apiGroup: string; readonly name: string }
  | { readonly kind: "ServiceAccount"; readonly namespace: string; readonly name: string };

export const group = (name: string): Subject => ({ kind: "Group", apiGroup: RBAC_GROUP, name });

export const RUNTIME = group("berth:runtime");

export function may(
  verbs: readonly string[],
  apiGroup: string,
  resources: readonly string[],
  resourceNames?: readonly string[],
): PolicyRule {
  return { apiGroups: [apiGroup], resources, verbs, ...(resourceNames && { resourceNames }) };
}

/** A role with its binding, in `namespace` or else across the cluster. */
export function grant(
  metadata: { readonly name: string; readonly namespace?: string },
  subjects: readonly Subject[],
  rules: readonly PolicyRule[],
): Manifest[] {
  const kind = metadata.namespace ? "Role" : "ClusterRole";
  const type = { group: RBAC_GROUP, version: "v1" };
  const roleRef = { apiGroup: RBAC_GROUP, kind, name: metadata.name };
  return [
    toManifest({ ...type, kind }, { metadata, rules }),
    toManifest({ ...type, kind: `${kind}Binding` }, { metadata, roleRef, subjects }),
  ];
}
