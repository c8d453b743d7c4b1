import type { Plugin } from "../plugin.ts";
import { lastResort, skip, success, unschedulable } from "../status.ts";

/** Leaves out the clusters that would refuse the job's pods and, for a while, those that refused its copy. */
export const refusals = {
  name: "Refusals",
  preFilter: ({ job }) => (job.refusals.size > 0 ? success : skip),
  filter({ job }, { name }) {
    const why = job.refusals.get(name);
    return why === undefined ? success : unschedulable(`refused the job (${why})`);
  },
} satisfies Plugin;

/** Spares a cluster on which pods of this shape recently failed to start. */
export const cooldown = {
  name: "Cooldown",
  filter({ job, nowMs }, { worker }) {
    const cooling = worker?.status?.cooldowns?.find(
      ({ shape, until }) => shape === job.podShape && Date.parse(until) > nowMs,
    );
    return cooling ? lastResort(`pods like these did not start there; avoided until ${cooling.until}`) : success;
  },
} satisfies Plugin;

/** Ranks low the cluster that just failed this job. An eviction by Berth is not the cluster's fault. */
export const avoidFailed = {
  name: "AvoidFailed",
  preScore: ({ job }) => (job.departure ? success : skip),
  score: ({ job: { departure } }, { name }) => (departure?.cluster === name && departure.reason !== "Evicted" ? -1 : 0),
} satisfies Plugin;
