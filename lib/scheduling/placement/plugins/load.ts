import type { Plugin } from "../plugin.ts";

/** The cluster with the fewest of Berth's jobs first. It needs no knowledge of nodes. */
export const load = {
  name: "Load",
  score: ({ occupancy }, cluster) => -occupancy.jobsOn(cluster),
} satisfies Plugin;
