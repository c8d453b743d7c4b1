import type { ClusterTerm, PropertyRequirement } from "../../../model/api/placement-policy.ts";
import { toNanos } from "../../../model/api/quantity.ts";
import { matchesSelector } from "../../../model/api/selector.ts";
import { perObject } from "../../../model/memo.ts";
import type { Cluster, Cycle, Plugin } from "../plugin.ts";
import { propertyOf, rangeOf, toUnits } from "../properties.ts";
import { skip, success, type Unschedulable, unschedulable } from "../status.ts";

const COMPARISONS: Record<PropertyRequirement["operator"], (value: bigint, bound: bigint) => boolean> = {
  Gt: (value, bound) => value > bound,
  Ge: (value, bound) => value >= bound,
  Eq: (value, bound) => value === bound,
  Ne: (value, bound) => value !== bound,
  Lt: (value, bound) => value < bound,
  Le: (value, bound) => value <= bound,
};

const boundOf = perObject(({ name, values: [text = ""] }: PropertyRequirement): bigint => {
  const bound = toNanos(text);
  if (bound === undefined) throw new Error(`the policy compares ${name} with "${text}", which is not a quantity`);
  return bound;
});

const hasLabels = ({ labelSelector }: ClusterTerm, { labels }: Cluster): boolean =>
  !labelSelector || matchesSelector(labelSelector, labels);

function matches(cycle: Cycle, cluster: Cluster, term: ClusterTerm): boolean | Unschedulable {
  if (!hasLabels(term, cluster)) return false;
  for (const requirement of term.propertySelector?.matchExpressions ?? []) {
    const value = propertyOf(cycle, cluster, requirement.name);
    if (typeof value !== "bigint") return value ?? false;
    if (!COMPARISONS[requirement.operator](value, boundOf(requirement))) return false;
  }
  return true;
}

const preferences = (cycle: Cycle) =>
  cycle.policy.preferred
    .filter(({ weight }) => weight !== 0)
    .map(({ weight, preference }) => {
      const sorter = preference.propertySorter;
      return { weight, preference, sorter, range: sorter && rangeOf(cycle, sorter.name) };
    });

const roundAwayFromZero = (value: number): number => Math.sign(value) * Math.round(Math.abs(value));

export const clusterAffinity = {
  name: "ClusterAffinity",
  preFilter: ({ policy }) => (policy.required.length > 0 ? success : skip),
  filter(cycle, cluster) {
    for (const { source, terms } of cycle.policy.required) {
      let answer: boolean | Unschedulable = false;
      for (const term of terms) answer ||= matches(cycle, cluster, term);
      if (answer !== true) return answer || unschedulable(`matches no required term of ${source}`);
    }
    return success;
  },
  preScore: ({ policy }) => (policy.preferred.length > 0 ? success : skip),
  score(cycle, cluster) {
    let total = 0;
    for (const { weight, preference, sorter, range } of cycle.once(preferences)) {
      if (!hasLabels(preference, cluster)) continue;
      if (!sorter) {
        total += weight;
        continue;
      }
      const value = propertyOf(cycle, cluster, sorter.name);
      if (typeof value === "object") return value;
      if (value === undefined || !range || range.lowest === range.highest) continue;
      const position = (toUnits(value) - range.lowest) / (range.highest - range.lowest);
      total += roundAwayFromZero(weight * (sorter.sortOrder === "Descending" ? position : 1 - position));
    }
    return total;
  },
} satisfies Plugin;
