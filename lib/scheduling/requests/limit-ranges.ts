import type { LimitRange } from "../../model/api/core.ts";
import { formatAmount, nanosToAmount } from "../../model/api/quantity.ts";
import { type Exact, larger, NOTHING, smaller, toExact, withDefaults } from "./exact.ts";
import { type PodResources, type Requirements, totalRequests } from "./pod-resources.ts";

/** `requests` and `limits` are the defaults. */
interface Range extends Requirements {
  readonly min: Exact;
  readonly max: Exact;
}

export interface Ranges {
  readonly container: Range | undefined;
  readonly pod: Range | undefined;
}

/** The first default wins, and the narrowest bounds. */
function merged(limitRanges: readonly LimitRange[], type: string): Range | undefined {
  const items = limitRanges.flatMap(({ spec }) => spec.limits ?? []).filter((item) => item.type === type);
  if (!items.length) return undefined;
  return {
    requests: items.map((item) => toExact(item.defaultRequest)).reduce(withDefaults, NOTHING),
    limits: items.map((item) => toExact(item.default)).reduce(withDefaults, NOTHING),
    min: items.map((item) => toExact(item.min)).reduce(larger, NOTHING),
    max: items.map((item) => toExact(item.max)).reduce(smaller, NOTHING),
  };
}

export const mergeRanges = (limitRanges: readonly LimitRange[]): Ranges => ({
  container: merged(limitRanges, "Container"),
  pod: merged(limitRanges, "Pod"),
});

const show = (resource: string, nanos: bigint): string => formatAmount(resource, nanosToAmount(resource, nanos));

function firstExcess(amounts: Exact, bounds: Exact) {
  for (const [resource, nanos] of amounts) {
    const bound = bounds.get(resource);
    if (bound !== undefined && nanos > bound) {
      return { resource, high: show(resource, nanos), low: show(resource, bound) };
    }
  }
  return undefined;
}

function aboveOwnLimit(who: string, { requests, limits }: Requirements): string | undefined {
  const over = firstExcess(requests, limits);
  if (!over) return undefined;
  return `${who} requests ${over.high} ${over.resource}, above its limit of ${over.low}. Lower the request or raise the limit.`;
}

function outOfRange(who: string, { requests, limits }: Requirements, range: Range | undefined): string | undefined {
  if (!range) return undefined;
  const over = firstExcess(larger(requests, limits), range.max);
  if (over) {
    return `${who} asks for ${over.high} ${over.resource}, but the namespace's LimitRange allows at most ${over.low}. Ask for less.`;
  }
  const under = firstExcess(range.min, smaller(requests, limits));
  if (!under) return undefined;
  return `${who} asks for ${under.low} ${under.resource}, but the namespace's LimitRange requires at least ${under.high}. Ask for more.`;
}

/** Why the API server would refuse the pod. */
export function limitProblem(pod: PodResources, ranges: Ranges): string | undefined {
  for (const container of [...pod.initContainers, ...pod.containers]) {
    const who = `container ${container.name}`.trim();
    const problem = aboveOwnLimit(who, container) ?? outOfRange(who, container, ranges.container);
    if (problem) return problem;
  }
  return (
    (pod.podLevel && aboveOwnLimit("the pod", pod.podLevel)) ??
    (ranges.pod && outOfRange("the pod", { requests: totalRequests(pod), limits: NOTHING }, ranges.pod))
  );
}
