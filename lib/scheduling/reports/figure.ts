import { formatAmount } from "../../model/api/quantity.ts";

/** An amount of a resource, for people and for arithmetic. */
export interface Figure {
  /** An exact Kubernetes quantity, such as `1500m` or `16Gi`. */
  readonly text: string;
  /** In cores, bytes or pieces. */
  readonly value: number;
}

export const figure = (resource: string, amount: bigint): Figure => ({
  text: formatAmount(resource, amount),
  value: resource === "cpu" ? Number(amount) / 1000 : Number(amount),
});

export function addTo<Key>(totals: Map<Key, bigint>, key: Key, amount: bigint): void {
  totals.set(key, (totals.get(key) ?? 0n) + amount);
}

export const byText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
export const byName = (a: { readonly name: string }, b: { readonly name: string }): number => byText(a.name, b.name);

const MAX_NAMED = 4;

/** The first few names, and how many more there are. */
export const abridged = (names: readonly string[]): string =>
  names.slice(0, MAX_NAMED).join(", ") + (names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "");
