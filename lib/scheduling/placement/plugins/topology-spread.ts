import type { SpreadConstraint } from "../../../model/api/placement-policy.ts";
import type { Cycle, Plugin } from "../plugin.ts";
import { type NoRoom, noRoom, skip, success } from "../status.ts";

const VIOLATION_SCORE = -1000;

/** What one more job in a domain would mean. */
interface Prospect {
  readonly score: number;
  readonly refusal?: NoRoom;
}

function countByDomain({ clusters, job, occupancy, selected }: Cycle, topologyKey: string): Map<string, number> {
  const counts = new Map<string, number>();
  for (const cluster of clusters) {
    const domain = cluster.labels[topologyKey];
    if (domain === undefined) continue;
    const jobs = occupancy.jobsOn(cluster, job.clusterQueue) + (selected.includes(cluster.name) ? 1 : 0);
    counts.set(domain, (counts.get(domain) ?? 0) + jobs);
  }
  return counts;
}

function prospectsUnder(cycle: Cycle, { topologyKey, maxSkew, whenUnsatisfiable }: SpreadConstraint) {
  const counts = countByDomain(cycle, topologyKey);
  const smallest = Math.min(...counts.values());
  const largest = Math.max(...counts.values());
  const hasSoleSmallest = [...counts.values()].filter((count) => count === smallest).length === 1;
  const refusal = noRoom(`another job would put its ${topologyKey} more than ${maxSkew} ahead of the emptiest`);
  const violation =
    whenUnsatisfiable === "DoNotSchedule" ? { score: VIOLATION_SCORE, refusal } : { score: VIOLATION_SCORE };
  const prospectOf = (count: number): Prospect => {
    // Judged by this domain alone: jobs end at any time, and a skew that is already too large must be able to shrink.
    if (count + 1 - smallest > maxSkew) return violation;
    if (count === largest) return { score: -1 };
    return { score: count === smallest && hasSoleSmallest ? 1 : 0 };
  };
  return { topologyKey, byDomain: new Map([...counts].map(([domain, count]) => [domain, prospectOf(count)])) };
}

const prospects = (cycle: Cycle) => cycle.policy.spread.map((constraint) => prospectsUnder(cycle, constraint));

const whenConstrained = ({ policy }: Cycle) => (policy.spread.length > 0 ? success : skip);

/** Counts the jobs of the same ClusterQueue, and the candidates that this job already has. */
export const topologySpread = {
  name: "TopologySpread",
  postBatch: ({ policy }) => (policy.spread.length > 0 ? 1 : skip),
  preFilter: whenConstrained,
  filter(cycle, { labels }) {
    for (const { topologyKey, byDomain } of cycle.once(prospects)) {
      const domain = labels[topologyKey];
      const refusal = domain !== undefined && byDomain.get(domain)?.refusal;
      if (refusal) return refusal;
    }
    return success;
  },
  preScore: whenConstrained,
  score(cycle, { labels }) {
    let total = 0;
    for (const { topologyKey, byDomain } of cycle.once(prospects)) {
      const domain = labels[topologyKey];
      if (domain !== undefined) total += byDomain.get(domain)?.score ?? 0;
    }
    return total;
  },
} satisfies Plugin;
