import { type Amounts, nanosToAmount, type Quantity, toNanos } from "../../model/api/quantity.ts";
import type { Queue } from "../../model/api/volcano.ts";

export type QuotaField = "capability" | "deserved" | "guarantee";
export const QUOTA_FIELDS: readonly QuotaField[] = ["capability", "deserved", "guarantee"];

const RESOURCE_NAME =
  /^(?=.{1,253}$)([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

// A name such as "constructor" would be found in every plain object.
export const isResourceName = (name: string): boolean => RESOURCE_NAME.test(name) && !(name in Object.prototype);

export const writtenQuota = ({ spec }: Queue, field: QuotaField): Readonly<Record<string, Quantity>> =>
  (field === "guarantee" ? spec.guarantee?.resource : spec[field]) ?? {};

/** The entries that count. As in Volcano, a capability of 0 for cpu or memory is no limit. */
export function quotaOf(queue: Queue, field: QuotaField): Amounts {
  const entries = Object.entries(writtenQuota(queue, field)).flatMap(([resource, value]) => {
    const nanos = toNanos(value);
    if (nanos === undefined || nanos < 0n || !isResourceName(resource)) return [];
    const noLimit = field === "capability" && nanos === 0n && (resource === "cpu" || resource === "memory");
    return noLimit ? [] : [[resource, nanosToAmount(resource, nanos)] as const];
  });
  return Object.fromEntries(entries);
}

export function addAmounts(parts: readonly Amounts[]): Amounts {
  const total: Record<string, bigint> = {};
  for (const [resource, amount] of parts.flatMap((part) => Object.entries(part))) {
    total[resource] = (total[resource] ?? 0n) + amount;
  }
  return total;
}
