import type { Cluster, Cycle, Plugin } from "../plugin.ts";
import { JobView } from "../room/ledger.ts";
import { skip, success } from "../status.ts";
import { fit } from "./fit.ts";

const viewIn = ({ occupancy }: Cycle) =>
  occupancy instanceof JobView && occupancy.hasTopology ? occupancy : undefined;

const ifGang = (cycle: Cycle) => (viewIn(cycle) ? success : skip);

const arrangementOn = (cycle: Cycle, cluster: Cluster) => viewIn(cycle)?.gangFitOn(cluster)?.arrangement;

/** Ranks below any arrangement that is known. */
const UNKNOWN = 1_000_000;

/** Keeps a job that is placed by topology to the clusters that hold it as it asks, and prefers the one that scatters it least. */
export const podSetTopology = {
  name: "PodSetTopology",
  preFilter: ifGang,
  filter: fit.filter,
  preScore: ifGang,
  score: (cycle, cluster) => -Number((arrangementOn(cycle, cluster)?.scatter ?? UNKNOWN).toFixed(3)),
} satisfies Plugin;

/** Prefers the cluster whose chosen domains have the least left over, which keeps larger ones for larger jobs. */
export const tightestDomain = {
  name: "TightestDomain",
  preScore: ifGang,
  score: (cycle, cluster) => -(arrangementOn(cycle, cluster)?.leftOver ?? UNKNOWN),
} satisfies Plugin;
