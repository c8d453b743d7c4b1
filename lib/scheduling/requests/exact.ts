import { type Amounts, nanosToAmount, type Quantity, toNanos } from "../../model/api/quantity.ts";

/** Resource name to billionths. Sums stay exact, and are rounded up once for the whole pod. */
export type Exact = ReadonlyMap<string, bigint>;

export type ResourceList = Readonly<Record<string, Quantity>>;

/** Leaves out what is no quantity or is negative. */
export function toExact(list: ResourceList = {}): Exact {
  const exact = new Map<string, bigint>();
  for (const [resource, value] of Object.entries(list)) {
    const nanos = toNanos(value);
    if (nanos !== undefined && nanos >= 0n) exact.set(resource, nanos);
  }
  return exact;
}

export function roundUp(exact: Exact): Amounts {
  return Object.fromEntries(Array.from(exact, ([resource, nanos]) => [resource, nanosToAmount(resource, nanos)]));
}

function mergeBy(choose: (first: bigint, second: bigint) => bigint) {
  return (first: Exact, second: Exact): Exact => {
    if (!first.size || !second.size) return first.size ? first : second;
    const merged = new Map(first);
    for (const [resource, nanos] of second) {
      const before = first.get(resource);
      merged.set(resource, before === undefined ? nanos : choose(before, nanos));
    }
    return merged;
  };
}

export const NOTHING: Exact = new Map();
export const sum = mergeBy((first, second) => first + second);
export const larger = mergeBy((first: bigint, second: bigint) => (first > second ? first : second));
export const smaller = mergeBy((first: bigint, second: bigint) => (first < second ? first : second));
export const withDefaults = mergeBy((first) => first);
