import type { Cycle, Plugin } from "../plugin.ts";
import { propertyOf, rangeOf, toUnits } from "../properties.ts";
import { alreadySelected, skip, success } from "../status.ts";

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

/** The cluster with the fewest of Berth's jobs first. It needs no knowledge of nodes. */
export const load = {
  name: "Load",
  score: ({ occupancy }, cluster) => -occupancy.jobsOn(cluster),
} satisfies Plugin;

/** Picks no cluster twice, and prefers the one that ran the job before, where its images are cached. */
export const samePlacement = {
  name: "SamePlacement",
  preFilter: ({ selected }) => (selected.length > 0 ? success : skip),
  filter: ({ selected }, { name }) => (selected.includes(name) ? alreadySelected : success),
  preScore: ({ job }) => (job.departure ? success : skip),
  score: ({ job }, { name }) => (job.departure?.cluster === name ? 1 : 0),
} satisfies Plugin;
