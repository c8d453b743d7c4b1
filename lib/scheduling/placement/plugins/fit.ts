import type { Cycle, Plugin } from "../plugin.ts";
import { lackOfRoom } from "../room/fit.ts";
import { noRoom, success, unschedulable } from "../status.ts";

const withoutRoom = ({ job }: Cycle) => noRoom(lackOfRoom(job.pods));

/** Rules out a cluster whose empty nodes could not hold the job, and prefers known room to unknown. */
export const fit = {
  name: "Fit",
  filter(cycle, cluster) {
    const found = cycle.occupancy.fitOn(cluster);
    if (found.kind === "never") return unschedulable(found.reason);
    if (found.kind === "later" && found.reason) return noRoom(found.reason);
    // A worker's own Kueue may preempt to make room.
    return found.kind === "later" && !cluster.runsKueue ? cycle.once(withoutRoom) : success;
  },
  score: ({ occupancy }, cluster) => (occupancy.fitOn(cluster).kind === "now" ? 1 : 0),
} satisfies Plugin;

/** Ranks last a worker that is full and is offered the job only because it runs Kueue. */
export const avoidFull = {
  name: "AvoidFull",
  score: ({ occupancy }, cluster) => (occupancy.fitOn(cluster).kind === "later" ? -1 : 0),
} satisfies Plugin;
