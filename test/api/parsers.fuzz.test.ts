import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatDuration, toMilliseconds } from "../../lib/model/api/duration.ts";
import { formatAmount, QuantityError, quantity, toAmount, toNanos } from "../../lib/model/api/quantity.ts";
import { labelSelector, matchesSelector, meetsRequirement } from "../../lib/model/api/selector.ts";

const check = (...property) => fc.assert(fc.property(...property), { seed: 7, numRuns: 2000 });
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 7 }).map((each) => each.join(""));
const LARGEST = 2n ** 63n - 1n;
const NANO = 10n ** 9n;

describe("quantities", () => {
  const nearMisses = fc.oneof(textOf(..."0019.+-eEmkKMi", "Gi", "999999999999"), fc.string({ unit: "binary" }));
  const NANOS = {
    n: 1n,
    u: 10n ** 3n,
    m: 10n ** 6n,
    "": NANO,
    k: 10n ** 12n,
    G: 10n ** 18n,
    Ki: NANO << 10n,
    Ti: NANO << 40n,
  };

  test("the parser takes what the CRDs' pattern takes, and refuses the rest by name", async () => {
    const pattern = new RegExp(quantity.meta().pattern);
    await check(nearMisses, (text) => {
      if (pattern.test(text.trim())) expect(toNanos(text) ** 2n).toBeLessThanOrEqual((LARGEST * NANO) ** 2n);
      else expect(() => toAmount("cpu", text)).toThrow(QuantityError);
    });
  });

  test("a decimal with a suffix is exact, rounded up to a billionth", async () => {
    await check(fc.nat(999_999), fc.nat(999), fc.constantFrom(...Object.keys(NANOS)), (whole, thousandths, suffix) => {
      const text = `${whole}.${String(thousandths).padStart(3, "0")}${suffix}`;
      expect(toNanos(text)).toBe((BigInt(whole * 1000 + thousandths) * NANOS[suffix] + 999n) / 1000n);
    });
  });

  test("an amount is read back as it was written", async () => {
    const amounts = fc.tuple(fc.bigInt(0n, 4096n), fc.constantFrom(1n, 1000n, 1024n, 10n ** 9n, 2n ** 50n));
    await check(fc.constantFrom("cpu", "memory", "nvidia.com/gpu"), amounts, (resource, [count, unit]) => {
      expect(toAmount(resource, formatAmount(resource, count * unit))).toBe(count * unit);
    });
  });

  test("extremes are capped or refused without being computed", () => {
    expect(["1e999999999999", "1e-999999999999", "9".repeat(512), "9".repeat(513)].map(toNanos)).toEqual([
      LARGEST * NANO,
      1n,
      LARGEST * NANO,
      undefined,
    ]);
  });
});

describe("durations", () => {
  const MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

  test("the parser takes Go's unsigned spellings and nothing else", async () => {
    const spelling = /^(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)$/;
    await check(fc.oneof(textOf(..."0159.-+ hmsnuµde"), fc.string({ unit: "binary" })), (text) => {
      expect(Number.isFinite(toMilliseconds(text))).toBe(spelling.test(text));
    });
  });

  test("parts add up in any order", async () => {
    const part = fc.tuple(fc.nat(99_999), fc.constantFrom(...Object.keys(MS)));
    await check(fc.array(part, { minLength: 1, maxLength: 8 }), (parts) => {
      const total = parts.reduce((sum, [amount, unit]) => sum + amount * MS[unit], 0);
      expect(toMilliseconds(parts.flat().join(""))).toBe(total);
    });
  });

  test("whole seconds are read back as they were written", async () => {
    await check(
      fc.nat(),
      (seconds) => void expect(toMilliseconds(formatDuration(seconds * 1000))).toBe(seconds * 1000),
    );
  });
});

describe("selectors", () => {
  const keys = fc.constantFrom("a", "b", "constructor", "toString", "__proto__");
  const values = fc.constantFrom("", "x", "1", "-1", "10", "1e3", "9223372036854775807", "9223372036854775806");
  const labels = fc.array(fc.tuple(keys, values), { maxLength: 4 }).map(Object.fromEntries);
  const operator = fc.constantFrom("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "in", "");
  const requirement = fc.record({ key: keys, operator, values: fc.array(values, { maxLength: 3 }) });

  function byDefinition(given, { key, operator, values }) {
    const value = new Map(Object.entries(given)).get(key);
    const areIntegers = [value, values[0]].every((each) => /^-?\d+$/.test(each));
    const verdicts = {
      In: values.includes(value),
      NotIn: !values.includes(value),
      Exists: value !== undefined,
      DoesNotExist: value === undefined,
      Gt: areIntegers && BigInt(value) > BigInt(values[0]),
      Lt: areIntegers && BigInt(value) < BigInt(values[0]),
    };
    return verdicts[operator] ?? false;
  }

  test("each operator keeps its definition, even for keys that every object inherits", async () => {
    await check(labels, requirement, (given, each) => {
      expect(meetsRequirement(given, each)).toBe(byDefinition(given, each));
    });
  });

  test("a selector is the conjunction of its parts", async () => {
    await check(labels, labels, fc.array(requirement, { maxLength: 2 }), (given, matchLabels, matchExpressions) => {
      const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
      const wanted = [...equalities, ...matchExpressions].every((each) => byDefinition(given, each));
      expect(matchesSelector({ matchLabels, matchExpressions }, given)).toBe(wanted);
    });
  });

  test("any JSON is refused, or can be matched", async () => {
    const anything = fc.oneof(fc.jsonValue({ maxDepth: 2 }), labels, fc.array(requirement));
    const selectors = fc.record({ matchLabels: anything, matchExpressions: anything }, { requiredKeys: [] });
    await check(selectors, labels, (raw, given) => {
      const { success, data } = labelSelector.safeParse(raw);
      if (success) expect(matchesSelector(data, given)).toBeTypeOf("boolean");
    });
  });
});
