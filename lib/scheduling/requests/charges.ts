import type { ResourceRules } from "../../model/api/configuration.ts";
import { toNanos } from "../../model/api/quantity.ts";
import { type Exact, sum } from "./exact.ts";

const ONE = 1_000_000_000n;

const times = (nanos: bigint, factorNanos: bigint): bigint => (nanos * factorNanos + ONE - 1n) / ONE;

/** What quota is charged for a pod's requests. Negative outputs offset other outputs, never a request. */
export function chargesFor(requests: Exact, { excludeResourcePrefixes, transformations }: ResourceRules): Exact {
  if (!excludeResourcePrefixes.length && !transformations.length) return requests;
  const counted = new Map(
    [...requests].filter(([resource]) => !excludeResourcePrefixes.some((prefix) => resource.startsWith(prefix))),
  );
  const retained = new Map(counted);
  const generated = new Map<string, bigint>();
  for (const { input, strategy, multiplyBy, outputs } of transformations) {
    const asked = counted.get(input);
    if (asked === undefined) continue;
    if (strategy === "Replace") retained.delete(input);
    const base = times(asked, counted.get(multiplyBy ?? "") ?? ONE);
    for (const [output, factor] of Object.entries(outputs)) {
      generated.set(output, (generated.get(output) ?? 0n) + times(base, toNanos(factor) ?? 0n));
    }
  }
  return sum(retained, new Map(Array.from(generated, ([output, nanos]) => [output, nanos > 0n ? nanos : 0n])));
}

/** A factor that cannot be read must not leave a request uncharged. */
export function chargeProblem(requests: Exact, { transformations }: ResourceRules): string | undefined {
  for (const { input, outputs } of transformations) {
    const bad = requests.has(input) && Object.entries(outputs).find(([, factor]) => toNanos(factor) === undefined);
    if (bad) {
      return `the configured transformation of ${input} into ${bad[0]} has a factor that is no quantity. Ask an administrator to correct it.`;
    }
  }
  return undefined;
}
