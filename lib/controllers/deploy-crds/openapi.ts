import * as z from "zod";

export interface CelRule {
  readonly rule: string;
  readonly message: string;
  readonly fieldPath?: string;
}

/** An OpenAPI v3 schema in the structural form that a CRD takes. */
export interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema;
  required?: string[];
  "x-kubernetes-validations"?: readonly CelRule[];
  [keyword: string]: unknown;
}

const OPAQUE = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING = { anyOf: [{ type: "integer" }, { type: "string" }], "x-kubernetes-int-or-string": true };

const isSchema = (value: unknown): value is Schema => typeof value === "object" && value !== null;

function withoutUnion({ anyOf, ...rest }: Schema): Schema {
  const { type: several, ...untyped } = rest;
  if (Array.isArray(several)) return withoutUnion({ ...untyped, anyOf: several.map((type: string) => ({ type })) });
  if (!Array.isArray(anyOf)) return rest;
  const choices = anyOf.filter(isSchema).filter(({ type }) => type !== "null");
  const outer = choices.length < anyOf.length ? { ...rest, nullable: true } : rest;
  if (choices.length === 1) return withoutUnion({ ...choices[0], ...outer });
  const types = choices.map(({ type }) => type).sort();
  return types.join() === "integer,string" ? { ...outer, ...INT_OR_STRING } : { ...outer, [OPAQUE]: true };
}

/** zod bounds every integer by what JavaScript can hold, and writes an exclusive bound as a number. */
function withNumberBounds({ minimum, maximum, exclusiveMinimum, exclusiveMaximum, ...rest }: Schema): Schema {
  const lowest = typeof exclusiveMinimum === "number" ? exclusiveMinimum : minimum;
  const highest = typeof exclusiveMaximum === "number" ? exclusiveMaximum : maximum;
  return {
    ...(rest.type === "integer" && { format: "int64" }),
    ...rest,
    ...(lowest !== undefined && lowest !== Number.MIN_SAFE_INTEGER && { minimum: lowest }),
    ...(highest !== undefined && highest !== Number.MAX_SAFE_INTEGER && { maximum: highest }),
    ...(exclusiveMinimum !== undefined && { exclusiveMinimum: true }),
    ...(exclusiveMaximum !== undefined && { exclusiveMaximum: true }),
  };
}

function structural(source: Schema): Schema {
  const { $schema: _dialect, propertyNames: _keys, ...node } = withNumberBounds(withoutUnion(source));
  const { properties, items, additionalProperties: values, const: only, ...rest } = node;
  const schema: Schema = only === undefined ? rest : { ...rest, enum: [only] };
  if (items) schema.items = structural(items);
  if (properties) {
    schema.properties = Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, structural(each)]));
  }
  if (schema.properties && isSchema(schema.default)) {
    // The API server checks a default against the rules as it is written, without the defaults of its fields.
    const filled = Object.entries(schema.properties).filter(([, each]) => each.default !== undefined);
    schema.default = { ...Object.fromEntries(filled.map(([name, each]) => [name, each.default])), ...schema.default };
  }
  if (isSchema(values) && Object.keys(values).length && !properties) schema.additionalProperties = structural(values);
  else if (values || !(schema.type || schema.anyOf)) schema[OPAQUE] = true;
  return schema;
}

/** What users may write: a field with a default is optional, and the API server fills it in. */
export function toOpenApi(schema: z.ZodType): Schema {
  return structural(z.toJSONSchema(schema, { io: "input", reused: "inline", cycles: "throw" }) as Schema);
}

/** More keywords for a field, or the schema of a field that Berth stores but does not read. */
export type Fields = Readonly<Record<string, Schema | z.ZodType>>;

function fieldAt(root: Schema, steps: readonly string[], path: string): Schema {
  return steps.reduce((schema, step) => {
    const next = step === "[]" ? schema.items : schema.properties?.[step];
    if (!next) throw new Error(`The schema has no field ${path}.`);
    return next;
  }, root);
}

/** Applies `fields`, in order, to a copy. A key is a path such as `spec.podSets[].name`; the empty one is the root. */
export function withFields(schema: Schema, fields: Fields): Schema {
  const root = structuredClone(schema);
  for (const [path, addition] of Object.entries(fields)) {
    const steps = path.match(/\[\]|[^.[]+/g) ?? [];
    if (addition instanceof z.ZodType) {
      const parent = fieldAt(root, steps.slice(0, -1), path);
      parent.properties = { ...parent.properties, [steps.at(-1) ?? ""]: toOpenApi(addition) };
    } else {
      Object.assign(fieldAt(root, steps, path), addition);
    }
  }
  return root;
}
