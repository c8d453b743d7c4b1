import * as z from "zod";
import { crdsOf, MANAGER_BUNDLES } from "../../../controllers/deploy-crds/bundles.ts";
import { schemaOf } from "../../../controllers/deploy-crds/crd.ts";
import type { Schema } from "../../../controllers/deploy-crds/openapi.ts";
import { NODE_CLASS_KINDS, nodeClaims, nodePools } from "../../../model/api/autoscalers.ts";
import { nodes, pods, priorityClasses } from "../../../model/api/core.ts";
import { DEFINITION_KINDS } from "../../../model/api/definitions.ts";
import { claimTemplates } from "../../../model/api/devices.ts";
import { apiVersionOf, groupOf, type Resource } from "../../../model/api/meta.ts";
import { quantity } from "../../../model/api/quantity.ts";
import type { JobKind } from "../../../model/jobs/job-kind.ts";
import { batchJob } from "../../../model/jobs/kinds/batch-job.ts";
import { JOB_KINDS, resourceOf } from "../../../model/jobs/kinds.ts";
import { remembered } from "../../../model/memo.ts";
import { PARENT_KINDS } from "../../../model/pods/parents.ts";
import { closestMatch, type Finding } from "./diagnostics.ts";

const attributes = z.array(z.object({ baseName: z.string(), type: z.string() }));

/** The client's models call a quantity a string, although the API server takes a number too. */
const QUANTITIES =
  /^(requests|limits|overhead|podFixed|allocatable|capacity|min|max|default|defaultRequest|maxLimitRequestRatio|sizeLimit|divisor)$/;
const QUANTITY: Schema = { pattern: quantity.meta()?.pattern };

const SCALARS = new Map<string, Schema>([
  ["string", { type: "string" }],
  ["Date", { type: "string" }],
  ["number", { type: "integer" }],
  ["boolean", { type: "boolean" }],
]);

const models = new Map<string, Promise<Schema>>();

async function schemaOfType(type: string, field: string): Promise<Schema> {
  const [, item, value] = /^(?:Array<(.+)>|\{ \[key: string\]: (.+); \})$/.exec(type) ?? [];
  if (item) return { type: "array", items: await schemaOfType(item, field) };
  if (value) return { type: "object", additionalProperties: await schemaOfType(value, field) };
  if (type === "string" && QUANTITIES.test(field)) return QUANTITY;
  return /^V1\w+$/.test(type) ? builtInSchema(type) : (SCALARS.get(type) ?? {});
}

async function readModel(name: string): Promise<Schema> {
  const model = await import(`@kubernetes/client-node/dist/gen/models/${name}.js`);
  const fields = attributes.parse(model[name].attributeTypeMap).map(async ({ baseName, type }) => {
    const schema = baseName === "status" ? {} : await schemaOfType(type, baseName);
    return [baseName, schema] as const;
  });
  return { type: "object", properties: Object.fromEntries(await Promise.all(fields)) };
}

/** The fields and types of one of Kubernetes' own models, such as `V1Job`. A status may hold anything. */
export const builtInSchema = (name: string): Promise<Schema> => remembered(models, name, readModel);

/** A kind that a plan reads. */
export interface PlanKind {
  readonly resource: Resource;
  readonly apiVersions: readonly string[];
  readonly job?: JobKind;
  schema(): Promise<Schema>;
}

/** An operator's CRD is not at hand, so only the pod templates in its spec are checked. */
const OPERATOR_JOB: Schema = { type: "object", properties: { apiVersion: {}, kind: {}, spec: { type: "object" } } };

/** A status is read as leniently as the functions read it, since nobody types one. */
function planKind(resource: Resource, read: () => Schema | Promise<Schema>, older: readonly string[] = []): PlanKind {
  let schema: Promise<Schema> | undefined;
  const complete = async (): Promise<Schema> => {
    const own = await read();
    return { ...own, properties: { ...own.properties, metadata: await builtInSchema("V1ObjectMeta"), status: {} } };
  };
  return {
    resource,
    apiVersions: [resource.version, ...older].map((version) => apiVersionOf({ ...resource, version })),
    schema: () => (schema ??= complete()),
  };
}

const CRDS = crdsOf(MANAGER_BUNDLES);
const hasCrd = ({ group }: Resource) => CRDS.some(({ resource }) => resource.group === group);
const BUILT_IN = [...DEFINITION_KINDS.filter((each) => !hasCrd(each)), priorityClasses, nodes, pods, claimTemplates];

const KINDS: readonly PlanKind[] = [
  ...CRDS.map((facts) => planKind(facts.resource, () => schemaOf(facts), facts.olderVersions)),
  ...BUILT_IN.map((resource) => planKind(resource, () => builtInSchema(`V1${resource.kind}`))),
  ...PARENT_KINDS.map(({ resource }) =>
    planKind(resource, () => (resource.group === "apps" ? builtInSchema(`V1${resource.kind}`) : OPERATOR_JOB)),
  ),
  ...JOB_KINDS.flatMap(({ runtime }) => runtime?.types ?? []).map((type) =>
    planKind(resourceOf(type), () => OPERATOR_JOB),
  ),
  ...JOB_KINDS.map((job) => ({
    ...planKind(resourceOf(job), () => (job === batchJob ? builtInSchema("V1Job") : OPERATOR_JOB)),
    job,
  })),
];

const withFields = (names: string, known: Record<string, Schema> = {}): Schema => ({
  type: "object",
  properties: { ...Object.fromEntries(names.split(" ").map((name) => [name, {}])), ...known },
});

/** Far enough down that a misspelt limit, requirement or taint is not passed over. */
const NODE_POOL = withFields("apiVersion kind", {
  spec: withFields("weight replicas disruption", {
    limits: { type: "object", additionalProperties: QUANTITY },
    template: withFields("metadata", {
      spec: withFields("nodeClassRef taints startupTaints expireAfter terminationGracePeriod", {
        requirements: { type: "array", items: withFields("key operator values minValues") },
      }),
    }),
  }),
});

const WORKER_KINDS: readonly PlanKind[] = [
  ...KINDS,
  planKind(nodePools, () => NODE_POOL),
  ...[nodeClaims, ...NODE_CLASS_KINDS].map((resource) => planKind(resource, () => withFields("apiVersion kind spec"))),
];

/** Undefined for a kind that has no bearing on a plan. A finding if it looks like a typo for one that has. */
export function kindOf(apiVersion: string, kind: string, isOnWorker = false): PlanKind | Finding | undefined {
  const kinds = isOnWorker ? WORKER_KINDS : KINDS;
  if (!/^[A-Za-z][A-Za-z0-9-]*$/.test(kind))
    return { path: ["kind"], message: `must be ASCII letters and digits, not ${JSON.stringify(kind)}` };
  const group = groupOf(apiVersion);
  const namesakes = kinds.filter(({ resource }) => resource.kind === kind);
  const exact = namesakes.find(({ apiVersions }) => apiVersions.includes(apiVersion));
  if (exact) return exact;
  const near = namesakes.find(
    ({ resource }) => !group || resource.group === group || closestMatch(group, [resource.group]),
  );
  if (near) return { path: ["apiVersion"], message: `must be ${near.apiVersions.join(" or ")} for a ${kind}` };
  const siblings = kinds.filter(({ resource }) => resource.group === group).map(({ resource }) => resource.kind);
  const other = closestMatch(kind, siblings);
  return other === undefined ? undefined : { path: ["kind"], message: `There is no ${kind}. Did you mean ${other}?` };
}
