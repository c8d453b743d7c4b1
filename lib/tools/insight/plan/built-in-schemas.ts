import * as z from "zod";
import type { Schema } from "../../../controllers/deploy-crds/openapi.ts";
import { quantity } from "../../../model/api/quantity.ts";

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
  const fields = attributes
    .parse(model[name].attributeTypeMap)
    .map(
      async ({ baseName, type }): Promise<[string, Schema]> => [
        baseName,
        baseName === "status" ? {} : await schemaOfType(type, baseName),
      ],
    );
  return { type: "object", properties: Object.fromEntries(await Promise.all(fields)) };
}

/** The fields and types of one of Kubernetes' own models, such as `V1Job`. A status may hold anything. */
export function builtInSchema(name: string): Promise<Schema> {
  const schema = models.get(name) ?? readModel(name);
  models.set(name, schema);
  return schema;
}
