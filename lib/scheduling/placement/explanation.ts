import type { ClusterProblems } from "../../model/workload/wait-reason.ts";
import type { Placement } from "../admission/model.ts";
import type { Verdict } from "./framework.ts";
import type { Occupancy, Pods } from "./plugin.ts";
import type { PoolFit } from "./pools/fit.ts";
import { describeLaunch, type PoolVerdict, verdictOf } from "./pools/report.ts";
import { showAmount } from "./room/fit.ts";
import type { Schedule } from "./schedule.ts";

const MAX_REASONS = 20;
const MAX_NAMES_PER_REASON = 20;

export interface ClusterReport {
  readonly name: string;
  /** `outranked` passed every filter, but the policy picked fewer clusters. */
  readonly result: "candidate" | "outranked" | "noRoom" | "lastResort" | "rejected";
  readonly plugin?: string | undefined;
  readonly reason?: string | undefined;
  /** In order of precedence; higher is better. Empty for a rejected cluster. */
  readonly scores: readonly { readonly plugin: string; readonly score: number }[];
  /** Its free room, summed over its nodes, in the resources that the job asks for. Absent if unknown. */
  readonly free?: Readonly<Record<string, string>> | undefined;
  /** Where it has pools, and its nodes have no room for the job. */
  readonly pools?: PoolVerdict | undefined;
}

export interface Explanation {
  readonly placement: Placement;
  /** The PlacementPolicies that apply, from the ClusterQueue's down to the job's. */
  readonly policies: readonly string[];
  /** The profile that ranks. Undefined if no cluster was looked at. */
  readonly profile: string | undefined;
  /** The placement's clusters in order, then the others. */
  readonly clusters: readonly ClusterReport[];
}

/** A name that stands for no cluster that could be looked at. */
export interface Absentee {
  readonly name: string;
  readonly reason: string;
}

const reasonOf = ({ status }: Verdict): string | undefined => ("reason" in status ? status.reason : undefined);

/** Each cluster's reason. Clusters with the same one are named together, and a very large fleet is cut short. */
export function summarize(verdicts: readonly Verdict[], absentees: readonly Absentee[]): ClusterProblems {
  const all = [...absentees, ...verdicts.map((each) => ({ name: each.cluster.name, reason: reasonOf(each) }))];
  const groups = [...Map.groupBy(all, ({ reason }) => reason ?? "not picked")];
  return {
    groups: groups.slice(0, MAX_REASONS).map(([problem, clusters]) => {
      const names = clusters.slice(0, MAX_NAMES_PER_REASON).map(({ name }) => name);
      return { names, unnamed: clusters.length - names.length, problem };
    }),
    others: groups.slice(MAX_REASONS).reduce((sum, [, clusters]) => sum + clusters.length, 0),
  };
}

function resultOf({ status }: Verdict, isPicked: boolean): ClusterReport["result"] {
  if (status.kind === "unschedulable" || status.kind === "alreadySelected") return "rejected";
  if (status.kind === "noRoom") return "noRoom";
  if (isPicked) return "candidate";
  return status.kind === "lastResort" ? "lastResort" : "outranked";
}

export function reportClusters(
  { picked, verdicts, scorers }: Schedule,
  absentees: readonly Absentee[],
  occupancy: Occupancy & { readonly poolFits: ReadonlyMap<string, PoolFit> },
  pods: readonly Pods[],
): ClusterReport[] {
  const asked = [...new Set(pods.flatMap(({ need }) => [...need.requests.keys()]))];
  const report = (verdict: Verdict, isPicked: boolean): ClusterReport => {
    const result = resultOf(verdict, isPicked);
    const room = occupancy.freeOn(verdict.cluster);
    const bounded = asked.filter((name) => name !== "pods" || room?.has(name));
    const inPools = occupancy.poolFits.get(verdict.cluster.name);
    const pools = inPools && verdictOf(inPools);
    return {
      name: verdict.cluster.name,
      result,
      plugin: verdict.plugin,
      reason: reasonOf(verdict) ?? (pools?.kind === "launch" ? describeLaunch(pools) : undefined),
      pools,
      scores: result === "rejected" ? [] : scorers.map((plugin, at) => ({ plugin, score: verdict.scores[at] ?? 0 })),
      free: room && Object.fromEntries(bounded.map((name) => [name, showAmount(name, room.get(name) ?? 0)])),
    };
  };
  const pickedClusters = new Set(picked.map(({ cluster }) => cluster));
  return [
    ...picked.map((verdict) => report(verdict, true)),
    ...verdicts.filter(({ cluster }) => !pickedClusters.has(cluster)).map((verdict) => report(verdict, false)),
    ...absentees.map(({ name, reason }): ClusterReport => ({ name, result: "rejected", reason, scores: [] })),
  ];
}
