import { isDeepStrictEqual } from "node:util";
import { parse } from "@marcbachmann/cel-js";
import { OBJECT_NAME } from "../../../controllers/deploy-crds/keywords.ts";
import type { Schema } from "../../../controllers/deploy-crds/openapi.ts";
import { isFields } from "../../../model/api/merge-patch.ts";
import { QuantityError, quantity, toNanos } from "../../../model/api/quantity.ts";
import { valueAt } from "../../../model/jobs/field-path.ts";
import type { FieldPath } from "../../../model/jobs/job-kind.ts";
import { remembered } from "../../../model/memo.ts";
import { closestMatch, type Finding, findingIn } from "./diagnostics.ts";

// What an API server does with a structural schema: drop nulls, fill in defaults, refuse unknown fields, run the rules.

type Fields = Record<string, unknown>;

const TYPES = new Map<string, [name: string, test: (value: unknown) => boolean]>([
  ["object", ["a map of fields", isFields]],
  ["array", ["a list", Array.isArray]],
  ["string", ["text", (value) => typeof value === "string"]],
  ["boolean", ["true or false", (value) => typeof value === "boolean"]],
  ["integer", ["a whole number", Number.isInteger]],
  ["number", ["a number", (value) => typeof value === "number"]],
]);

const NAME_RULE = "be lower-case letters and digits, with - or . between them";

const shown = (value: unknown) => (Array.isArray(value) ? "a list" : isFields(value) ? "a map" : JSON.stringify(value));

function typeProblem(schema: Schema, value: unknown): string | undefined {
  if (schema["x-kubernetes-int-or-string"] && typeof value !== "string" && !Number.isInteger(value))
    return typeof value === "number" ? `must be quoted: "${value}"` : `must be a number or text, not ${shown(value)}`;
  const [name, test] = TYPES.get(schema.type ?? "") ?? [];
  if (!test || test(value)) return undefined;
  return `must be ${name}, not ${shown(value)}${name === "text" && typeof value !== "object" ? ". Put it in quotes" : ""}`;
}

function limitProblem(schema: Schema, value: unknown): string | undefined {
  const { enum: allowed, pattern } = schema;
  if (Array.isArray(allowed) && !allowed.includes(value))
    return `must be one of ${allowed.join(", ")}, not ${shown(value)}`;
  if (pattern === quantity.meta()?.pattern && toNanos(shown(value).replaceAll('"', "")) === undefined)
    return new QuantityError(String(value)).message;
  if (typeof pattern === "string" && typeof value === "string" && !new RegExp(pattern).test(value))
    return `${shown(value)} must ${pattern === OBJECT_NAME.pattern ? NAME_RULE : `match ${pattern}`}`;
  const [size, least, most, unit] = Array.isArray(value)
    ? [value.length, schema.minItems, schema.maxItems, " in number"]
    : typeof value === "string"
      ? [value.length, schema.minLength, schema.maxLength, " characters"]
      : [Number(value), schema.minimum, schema.maximum ?? (schema.format === "int32" ? 2 ** 31 - 1 : undefined), ""];
  if (typeof least === "number" && size < least) return `must be at least ${least}${unit}`;
  return typeof most === "number" && size > most ? `must be at most ${most}${unit}` : undefined;
}

function conformItems(schema: Schema, items: unknown[], path: FieldPath, findings: Finding[]): void {
  for (const [at, item] of items.entries()) conform(schema.items ?? {}, item, [...path, at], findings);
  const keys = schema["x-kubernetes-list-map-keys"];
  if (!Array.isArray(keys) && schema["x-kubernetes-list-type"] !== "set") return;
  const identities = items.map((item) => (Array.isArray(keys) ? keys.map((key) => valueAt(item, [key])) : item));
  const again = identities.findIndex((each, at) =>
    identities.slice(0, at).some((other) => isDeepStrictEqual(each, other)),
  );
  if (again >= 0) findings.push({ path: [...path, again], message: `${identities[again]} is already listed` });
}

function conformFields(schema: Schema, fields: Fields, path: FieldPath, findings: Finding[]): void {
  const known = new Map(Object.entries(schema.properties ?? {}));
  const suggested = new Set<string | undefined>();
  for (const [name, value] of Object.entries(fields)) {
    if (value === null) delete fields[name];
    if (known.has(name) || !schema.properties || schema["x-kubernetes-preserve-unknown-fields"]) continue;
    const other = closestMatch(name, [...known.keys()]);
    suggested.add(other);
    const hint = other ? `Did you mean ${other}?` : "Check its spelling and its indentation.";
    findings.push({ path: [...path, name], message: `There is no such field. ${hint}` });
  }
  for (const [name, field] of known) if (field.default !== undefined) fields[name] ??= structuredClone(field.default);
  for (const name of schema.required ?? [])
    if (fields[name] === undefined && !suggested.has(name))
      findings.push({ path: [...path, name], message: "is required" });
  for (const [name, value] of Object.entries(fields)) {
    const field = known.get(name) ?? schema.additionalProperties;
    if (field) conform(field, value, [...path, name], findings);
  }
}

const programs = new Map<string, ReturnType<typeof parse>>();

function brokenRules(schema: Schema, self: unknown, path: FieldPath): Finding[] {
  const onCreate = schema["x-kubernetes-validations"]?.filter(({ rule }) => !rule.includes("oldSelf")) ?? [];
  return onCreate.flatMap(({ rule, message, fieldPath = "" }) => {
    const program = remembered(programs, rule, parse);
    return program({ self }) ? [] : { path: [...path, ...findingIn(`spec${fieldPath}: -`).path.slice(1)], message };
  });
}

/** Edits `value` in place, and adds to `findings` whatever the API server would refuse. */
export function conform(schema: Schema, value: unknown, path: FieldPath, findings: Finding[]): void {
  const before = findings.length;
  const message = typeProblem(schema, value) ?? limitProblem(schema, value);
  if (message) findings.push({ path, message });
  else if (Array.isArray(value)) conformItems(schema, value, path, findings);
  else if (isFields(value)) conformFields(schema, value, path, findings);
  if (findings.length === before) findings.push(...brokenRules(schema, value, path));
}
