import * as z from "zod";

export const stringMap = z.record(z.string(), z.string());
export const timestamp = z.string().meta({ format: "date-time" });

export const ownerReference = z.looseObject({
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
