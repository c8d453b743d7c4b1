import type { Cycle, Plugin } from "../plugin.ts";
import { propertyOf, rangeOf, toUnits } from "../properties.ts";
import { skip, success } from "../status.ts";

const PROPERTY = "cost";

const highestCost = (cycle: Cycle): number => rangeOf(cycle, PROPERTY)?.highest ?? 0;

/** The cheapest first. A cluster that states no cost comes after those that do. */
export const cost = {
  name: "Cost",
  preScore: ({ clusters }) => (clusters.some(({ properties }) => PROPERTY in properties) ? success : skip),
  score(cycle, cluster) {
    const value = propertyOf(cycle, cluster, PROPERTY);
    if (value === undefined) return -cycle.once(highestCost) - 1;
    return typeof value === "bigint" ? -toUnits(value) : value;
  },
} satisfies Plugin;
