import { batchLimit, type Framework, filterCluster, prepare, scoreCluster, type Verdict } from "./framework.ts";
import type { Cycle } from "./plugin.ts";

/** A Workload's `nominatedClusterNames` holds no more. */
const MAX_CANDIDATES = 20;

export type CycleInput = Omit<Cycle, "once">;

export interface Schedule {
  /** Best first. Either all of them have room or none has. */
  readonly picked: readonly Verdict[];
  /** Every cluster, as the first cycle saw it. */
  readonly verdicts: readonly Verdict[];
  /** The plugins behind the scores of `verdicts`. */
  readonly scorers: readonly string[];
}

function newCycle(input: CycleInput): Cycle {
  const state = new Map<unknown, unknown>();
  const cycle: Cycle = {
    ...input,
    once<T>(compute: (cycle: Cycle) => T): T {
      if (!state.has(compute)) state.set(compute, compute(cycle));
      return state.get(compute) as T;
    },
  };
  return cycle;
}

/** Candidates come from the lowest tier that has any: with room, without, and then the same for last resorts. */
function tierOf({ status, isLastResort }: Verdict): number {
  if (status.kind === "unschedulable" || status.kind === "alreadySelected") return Infinity;
  return (isLastResort ? 2 : 0) + (status.kind === "noRoom" ? 1 : 0);
}

/** On a full tie PickN takes the larger name, as KubeFleet does; the other types list by name. */
function bestFirst(largerNameWins: boolean) {
  return (a: Verdict, b: Verdict): number => {
    for (let at = 0; at < a.scores.length; at++) {
      const lead = (b.scores[at] ?? 0) - (a.scores[at] ?? 0);
      if (lead !== 0) return lead;
    }
    return a.cluster.name > b.cluster.name === largerNameWins ? -1 : 1;
  };
}

/** The first `count` in order, without sorting a whole fleet. */
function leading(verdicts: readonly Verdict[], count: number, compare: (a: Verdict, b: Verdict) => number): Verdict[] {
  const best: Verdict[] = [];
  for (const verdict of verdicts) {
    const at = best.findLastIndex((other) => compare(other, verdict) < 0) + 1;
    if (at < count) best.splice(at, 0, verdict);
    if (best.length > count) best.pop();
  }
  return best;
}

function runCycle(framework: Framework, cycle: Cycle, pool: Cycle["clusters"], most: number) {
  const filters = prepare(framework, "filter", cycle);
  const verdicts = pool.map((cluster) => filterCluster(filters, cycle, cluster));
  const survivors = verdicts.filter((verdict) => tierOf(verdict) < Infinity);
  const scorers = survivors.length > 0 ? prepare(framework, "score", cycle) : [];
  const tier = survivors.reduce((low, each) => Math.min(low, tierOf(scoreCluster(scorers, cycle, each))), Infinity);
  const inTier = tier < Infinity ? survivors.filter((verdict) => tierOf(verdict) === tier) : [];
  const ranked = leading(inTier, most, bestFirst(cycle.policy.placementType === "PickN"));
  return { verdicts, scorers: scorers.map(({ plugin }) => plugin.name), tier, ranked };
}

/** Picks a job's ranked candidates. Throws if a plugin fails in a step that concerns no single cluster. */
export function schedule(framework: Framework, input: CycleInput): Schedule {
  const { placementType, numberOfClusters } = input.policy;
  const wanted = Math.max(0, Math.min(numberOfClusters, MAX_CANDIDATES) - input.selected.length);
  const limitOf = (cycle: Cycle) => (placementType === "PickN" ? batchLimit(framework, cycle) : Infinity);
  const first = newCycle(input);
  let limit = limitOf(first);
  const { verdicts, scorers, tier, ranked } = runCycle(framework, first, input.clusters, MAX_CANDIDATES);
  // Preemption may make room on any of them, so PickN does not narrow these.
  if (ranked[0]?.status.kind === "noRoom") return { picked: ranked, verdicts, scorers };

  const picked = ranked.slice(0, Math.min(limit, wanted));
  let pool = verdicts.filter((verdict) => tierOf(verdict) < Infinity).map(({ cluster }) => cluster);
  for (let batch = picked.length; batch > 0 && batch === limit && picked.length < wanted; ) {
    const selected = [...input.selected, ...picked.map(({ cluster }) => cluster.name)];
    const cycle = newCycle({ ...input, selected });
    pool = pool.filter(({ name }) => !selected.includes(name));
    limit = limitOf(cycle);
    const next = runCycle(framework, cycle, pool, Math.min(limit, wanted - picked.length));
    const more = next.tier === tier ? next.ranked : [];
    picked.push(...more);
    batch = more.length;
  }
  return { picked, verdicts, scorers };
}
