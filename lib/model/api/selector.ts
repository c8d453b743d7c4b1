import * as z from "zod";
import { stringMap } from "./meta.ts";

export type Labels = Readonly<Record<string, string>>;

export const requirement = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() });
export type Requirement = z.infer<typeof requirement>;

export const labelSelector = z.object({
  matchLabels: stringMap.optional(),
  matchExpressions: z.array(requirement).optional(),
});
export type LabelSelector = z.infer<typeof labelSelector>;

const INTEGER = /^[+-]?\d{1,19}$/;

/** Covers label selectors and node selectors. An operator that Kubernetes does not know matches nothing. */
export function meetsRequirement(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
    case "Lt":
    // These two are Karpenter's.
    case "Gte":
    case "Lte": {
      const [bound = ""] = values;
      if (value === undefined || !INTEGER.test(value) || !INTEGER.test(bound)) return false;
      if (BigInt(value) === BigInt(bound)) return operator.endsWith("e");
      return BigInt(value) > BigInt(bound) === operator.startsWith("G");
    }
    default:
      return false;
  }
}

export const hasLabels = (labels: Labels, wanted: Labels = {}): boolean =>
  Object.entries(wanted).every(([key, value]) => labels[key] === value);

export function matchesSelector(selector: LabelSelector, labels: Labels = {}): boolean {
  const expressions = selector.matchExpressions ?? [];
  return hasLabels(labels, selector.matchLabels) && expressions.every((each) => meetsRequirement(labels, each));
}
