import { createHash } from "node:crypto";
import * as z from "zod";

export const stringMap = z.record(z.string(), z.string());
export const timestamp = z.string().meta({ format: "date-time" });

const ownerReference = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
});
export type OwnerReference = z.infer<typeof ownerReference>;

/** The fields that the API server assigns are empty in an object that it has not stored yet. */
export const objectMeta = z.object({
  name: z.string().default(""),
  namespace: z.string().optional(),
  uid: z.string().default(""),
  resourceVersion: z.string().default(""),
  generation: z.number().optional(),
  creationTimestamp: z.string().nullish(),
  deletionTimestamp: z.string().optional(),
  deletionGracePeriodSeconds: z.int().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(ownerReference).optional(),
});
export type ObjectMeta = z.infer<typeof objectMeta>;

export const kubeObject = z.object({ metadata: objectMeta });
export type KubeObject = z.infer<typeof kubeObject>;

export interface ObjectKey {
  readonly name: string;
  readonly namespace?: string | undefined;
}

export const displayName = ({ namespace, name }: ObjectKey): string => (namespace ? `${namespace}/${name}` : name);

export const controllerOf = (object: KubeObject): OwnerReference | undefined =>
  object.metadata.ownerReferences?.find((owner) => owner.controller);

export const isBeingDeleted = (object: KubeObject): boolean => object.metadata.deletionTimestamp !== undefined;

/** Kubernetes keeps times to the second. */
export const toTimestamp = (milliseconds: number): string => `${new Date(milliseconds).toISOString().slice(0, 19)}Z`;

/** Where a kind lives in the API. */
export interface ResourceType {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

/** A kind with the schema that reads it. */
export interface Resource<T extends KubeObject = KubeObject> extends ResourceType {
  readonly schema: z.ZodType<T>;
}

/** Gives a function that declares the kinds of one API group. */
export function apiGroup(group: string, version: string) {
  return <T extends KubeObject>(
    kind: string,
    plural: string,
    scope: "Namespaced" | "Cluster",
    schema: z.ZodType<T>,
  ): Resource<T> => ({ group, version, kind, plural, namespaced: scope === "Namespaced", schema });
}

export const apiVersionOf = ({ group, version }: Pick<ResourceType, "group" | "version">): string =>
  group ? `${group}/${version}` : version;

export const groupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));

/** An object to send. `apiVersion` and `kind` are filled in. */
export interface Draft {
  readonly metadata: { readonly name?: string; readonly namespace?: string | undefined } & Record<string, unknown>;
  readonly [field: string]: unknown;
}

const MAX_LABEL = 63;

export const shortHash = (text: string, length = 8): string =>
  createHash("sha256").update(text).digest("hex").slice(0, length);

/** An object's name may be longer than a label's value. A longer one is cut, and keeps a hash of the whole. */
export const asLabelValue = (name: string): string =>
  name.length <= MAX_LABEL ? name : `${name.slice(0, MAX_LABEL - 9)}-${shortHash(name)}`;

export const digestOf = (value: unknown): string => shortHash(JSON.stringify(value), 16);

const withSortedKeys = (_key: string, value: unknown) =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : (value ?? undefined);

/** The same before and after an API server has reordered the keys and dropped the nulls. */
export const contentDigestOf = (value: unknown): string => shortHash(JSON.stringify(value, withSortedKeys), 16);
