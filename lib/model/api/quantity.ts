import * as z from "zod";

/** A Kubernetes quantity as it appears in JSON. */
export type Quantity = string | number;

/** Resource name to amount: millicores for `cpu`, whole units for everything else, as Kueue counts them. */
export type Amounts = Readonly<Record<string, bigint>>;

const NANO = 1_000_000_000n;
const LARGEST_NANOS = (2n ** 63n - 1n) * NANO;
const MAX_SPELLING = 512;
const SPELLING = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY_SUFFIXES = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES = ["k", "M", "G", "T", "P", "E"];

export const quantity = z
  .union([z.int(), z.string()])
  .meta({ pattern: "^[+-]?([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$" });

export const resourceList = z.record(z.string(), quantity);

export class QuantityError extends Error {
  constructor(value: Quantity) {
    super(`${JSON.stringify(String(value).slice(0, 40))} is not a quantity. Write one such as 2, 500m, 1.5Gi or 1e3.`);
  }
}

function divideUp(dividend: bigint, divisor: bigint): bigint {
  return dividend < 0n ? -divideUp(-dividend, divisor) : (dividend + divisor - 1n) / divisor;
}

/** Billionths, rounded away from zero and capped at the largest 64-bit integer. Undefined if it is no quantity. */
export function toNanos(value: Quantity): bigint | undefined {
  const text = String(value).trim();
  const match = text.length <= MAX_SPELLING ? SPELLING.exec(text) : null;
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", binary, decimal, exponent] = match;
  if (!whole && !fraction) return undefined;
  const digits = BigInt(whole + fraction) << BigInt(binary ? 10 * (BINARY_SUFFIXES.indexOf(binary) + 1) : 0);
  const written = 9 - fraction.length + (decimal ? (DECIMAL_EXPONENTS[decimal] ?? 0) : Number(exponent ?? 0));
  // Past these bounds the result is the cap or one billionth anyway, and 10 ** 1e9 would never return.
  const power = Math.max(-2 * MAX_SPELLING, Math.min(30, written));
  const exact = power >= 0 ? digits * 10n ** BigInt(power) : divideUp(digits, 10n ** BigInt(-power));
  const nanos = exact > LARGEST_NANOS ? LARGEST_NANOS : exact;
  return sign === "-" ? -nanos : nanos;
}

/** The amount of `resource` that billionths come to, rounded up. */
export const nanosToAmount = (resource: string, nanos: bigint): bigint =>
  divideUp(nanos, resource === "cpu" ? 1_000_000n : NANO);

/** Throws a QuantityError if `value` is no quantity. */
export function toAmount(resource: string, value: Quantity): bigint {
  const nanos = toNanos(value);
  if (nanos === undefined) throw new QuantityError(value);
  return nanosToAmount(resource, nanos);
}

export function toAmounts(list: Readonly<Record<string, Quantity>> = {}): Amounts {
  return Object.fromEntries(Object.entries(list).map(([resource, value]) => [resource, toAmount(resource, value)]));
}

function withSuffix(amount: bigint, base: bigint, suffixes: readonly string[]): string | undefined {
  const index = suffixes.findLastIndex((_, at) => amount % base ** BigInt(at + 1) === 0n);
  return index < 0 ? undefined : `${amount / base ** BigInt(index + 1)}${suffixes[index]}`;
}

export const isInBytes = (resource: string): boolean => /memory|storage|^hugepages-/.test(resource);

/** In the units that use is reported and priced in: cores, GiB or pieces. */
export const toUnits = (resource: string, amount: bigint): number =>
  Number(amount) / (resource === "cpu" ? 1000 : isInBytes(resource) ? 2 ** 30 : 1);

/** The shortest exact spelling, in binary units for the resources that are measured in bytes. */
export function formatAmount(resource: string, amount: bigint): string {
  if (amount === 0n) return "0";
  if (resource === "cpu") return amount % 1000n === 0n ? String(amount / 1000n) : `${amount}m`;
  if (!isInBytes(resource)) return String(amount);
  const spellings = [withSuffix(amount, 1024n, BINARY_SUFFIXES), withSuffix(amount, 1000n, DECIMAL_SUFFIXES)];
  return spellings.filter((text) => text !== undefined).sort((a, b) => a.length - b.length)[0] ?? String(amount);
}

export function formatAmounts(amounts: Amounts): Record<string, string> {
  return Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, formatAmount(name, amount)]));
}
