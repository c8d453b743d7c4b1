import * as z from "zod";
import { apiGroup, objectMeta, type Resource, type ResourceType } from "../../model/api/meta.ts";
import { type Manifest, toManifest } from "./manifest.ts";
import { type Fields, type Schema, toOpenApi, withFields } from "./openapi.ts";

/** Goes up by one in each release that changes a CRD, so that an older Berth never narrows a newer one's schema. */
export const REVISION = 2;
export const REVISION_ANNOTATION = "berth.dev/revision";

export interface Column {
  readonly name: string;
  readonly type: string;
  readonly jsonPath: string;
  /** 1 shows it only with `-o wide`. */
  readonly priority?: number;
}

/** What a CRD says beyond the kind's zod schema. */
export interface CrdFacts {
  readonly resource: Resource;
  readonly description?: string;
  readonly shortNames?: readonly string[];
  readonly columns?: readonly Column[];
  readonly selectableFields?: readonly string[];
  readonly annotations?: Readonly<Record<string, string>>;
  /** Limits and rules that run-time parsing must not enforce, and fields that it need not read. */
  readonly fields?: Fields;
  /** Served with the same schema as the stored version, so that no conversion webhook is needed. */
  readonly olderVersions?: readonly string[];
  /** Listed but not served, so that a cluster which once stored them accepts the CRD. */
  readonly retiredVersions?: readonly string[];
  /** By default, a kind with a `status` has the subresource. */
  readonly statusSubresource?: boolean;
}

const liveCrd = z.looseObject({
  metadata: objectMeta,
  spec: z.looseObject({
    scope: z.string(),
    conversion: z.looseObject({ strategy: z.string() }).optional(),
    versions: z.array(
      z.looseObject({
        name: z.string(),
        served: z.boolean(),
        storage: z.boolean(),
        subresources: z.looseObject({ status: z.unknown().optional() }).optional(),
      }),
    ),
  }),
  status: z
    .object({
      storedVersions: z.array(z.string()).nullish(),
      conditions: z.array(z.object({ type: z.string(), status: z.string(), message: z.string().optional() })).nullish(),
    })
    .optional(),
});
export type LiveCrd = z.infer<typeof liveCrd>;

export const crds = apiGroup("apiextensions.k8s.io", "v1")(
  "CustomResourceDefinition",
  "customresourcedefinitions",
  "Cluster",
  liveCrd,
);

export const AGE: Column = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

export const conditionColumn = (type: string, name = type): Column => ({
  name,
  type: "string",
  jsonPath: `.status.conditions[?(@.type=='${type}')].status`,
});

export const crdName = ({ plural, group }: ResourceType): string => `${plural}.${group}`;

export function schemaOf({ resource, description, fields = {} }: CrdFacts): Schema {
  const { required = [], ...root } = toOpenApi(resource.schema);
  const identity = { apiVersion: { type: "string" }, kind: { type: "string" } };
  const properties = { ...identity, ...root.properties, metadata: { type: "object" } };
  const needed = required.filter((name) => name !== "metadata");
  return withFields(
    { ...root, ...(description && { description }), properties, ...(needed.length && { required: needed }) },
    fields,
  );
}

export function crdManifest(facts: CrdFacts): Manifest {
  const { resource, shortNames, columns, selectableFields, olderVersions = [], retiredVersions = [] } = facts;
  const { group, version, kind, plural } = resource;
  const schema = schemaOf(facts);
  const shape = {
    schema: { openAPIV3Schema: schema },
    ...((facts.statusSubresource ?? schema.properties?.status) && { subresources: { status: {} } }),
    ...(columns && { additionalPrinterColumns: columns }),
    ...(selectableFields && { selectableFields: selectableFields.map((jsonPath) => ({ jsonPath })) }),
  };
  return toManifest(crds, {
    metadata: { name: crdName(resource), annotations: { ...facts.annotations, [REVISION_ANNOTATION]: `${REVISION}` } },
    spec: {
      group,
      scope: resource.namespaced ? "Namespaced" : "Cluster",
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), ...(shortNames && { shortNames }) },
      conversion: { strategy: "None" },
      versions: [
        { name: version, served: true, storage: true, ...shape },
        ...olderVersions.map((name) => ({ name, served: true, storage: false, ...shape })),
        ...retiredVersions.map((name) => ({ name, served: false, storage: false, ...shape })),
      ],
    },
  });
}
