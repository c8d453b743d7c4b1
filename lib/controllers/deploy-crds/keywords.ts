import type { CelRule, Schema } from "./openapi.ts";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const SUBDOMAIN = `${LABEL}(\\.${LABEL})*`;

export const DNS_LABEL = { maxLength: 63, pattern: `^${LABEL}$` };
export const OBJECT_NAME = { maxLength: 253, pattern: `^${SUBDOMAIN}$` };
/** The form of label keys and resource names. */
export const QUALIFIED_NAME = {
  maxLength: 317,
  pattern: `^(${SUBDOMAIN}/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$`,
};
export const INT32 = { format: "int32" };
export const COUNT = { ...INT32, minimum: 0 };
export const ATOMIC_MAP = { "x-kubernetes-map-type": "atomic" };

export const atomicList = (maxItems: number) => ({ maxItems, "x-kubernetes-list-type": "atomic" });
export const setList = (maxItems: number) => ({ maxItems, "x-kubernetes-list-type": "set" });
export const keyedList = (maxItems: number, keys: readonly string[] = ["name"]) => ({
  maxItems,
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": keys,
});

export const rules = (...all: readonly CelRule[]): Pick<Schema, "x-kubernetes-validations"> => ({
  "x-kubernetes-validations": all,
});

export const IMMUTABLE = rules({
  rule: "self == oldSelf",
  message: "is immutable: delete the object and create it anew",
});

/** CEL for "this optional field is as it was". The API server prices a comparison of optionals as unbounded. */
export const unchanged = (path: string): string =>
  `(has(self.${path}) ? has(oldSelf.${path}) && self.${path} == oldSelf.${path} : !has(oldSelf.${path}))`;
