import type * as z from "zod";
import type { KubeObject } from "./meta.ts";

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
