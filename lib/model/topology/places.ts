import { hasEnded, type Pod } from "../api/core.ts";
import { isBeingDeleted } from "../api/meta.ts";
import { KUEUE } from "../api/names.ts";
import type { Labels } from "../api/selector.ts";
import type { Workload } from "../api/workload.ts";
import type { Ranks } from "../jobs/job-kind.ts";
import { type TopologyAssignment, topologyAssignmentOf } from "./assignment.ts";
import { isGated, pinOf } from "./pinning.ts";
import { HOSTNAME } from "./request.ts";

/** A pod set that has an assignment, with the pods that exist of it. */
export interface PinnedSet {
  readonly name: string;
  readonly assignment: TopologyAssignment;
  readonly pods: readonly Pod[];
}

export function pinnedSetsOf(workload: Workload, pods: readonly Pod[]): PinnedSet[] {
  const own = pods.filter((pod) => pinOf(pod)?.workload === workload.metadata.name);
  return (workload.status?.admission?.podSetAssignments ?? []).flatMap((each) => {
    const assignment = topologyAssignmentOf(each);
    return assignment
      ? [{ name: each.name, assignment, pods: own.filter((pod) => pinOf(pod)?.podSet === each.name) }]
      : [];
  });
}

/** Empty unless the Topology's lowest level is the node. */
export function hostsIn({ levels, domains }: TopologyAssignment): string[] {
  const at = levels.indexOf(HOSTNAME);
  return [...new Set(domains.flatMap(({ values }) => values[at] ?? []))];
}

/** A pod that has ended, or is on its way out, holds no place. */
export const isLive = (pod: Pod): boolean => !hasEnded(pod) && !isBeingDeleted(pod);

function rankOf({ metadata: { labels = {}, annotations = {} } }: Pod, ranks: Ranks | undefined): number {
  if (!ranks) return Number.NaN;
  const { indexLabel, firstIndex = 0, subGroups } = ranks;
  const index = Number(labels[indexLabel] || Number.NaN) - Number(annotations[KUEUE.podIndexOffset] ?? firstIndex);
  if (!subGroups) return index;
  return index >= 0 && index < subGroups.size
    ? Number(labels[subGroups.indexLabel]) * subGroups.size + index
    : Number.NaN;
}

export interface Move {
  readonly pod: Pod;
  /** To add to its node selector. */
  readonly place: Labels;
}

export interface Placing {
  /** The moves of one turn may be made at once. A turn begins only if every move before it has succeeded. */
  readonly turns: readonly (readonly Move[])[];
  /** The closed hosts for which a gated pod waits. */
  readonly awaited: readonly string[];
}

/**
 * Gives each gated pod its rank's place or, failing that, the first that is left. None goes to a `closed` host.
 *
 * Two callers may have seen different pods, and each move is on condition of its pod's version. Both serve first the pod
 * that was written longest ago, so whoever looked later begins with the very pod that the other moves next, and one of
 * them stops there. After that first move, pods that all go by rank need no order: every caller agrees on their places.
 */
export function placeGatedPods(
  { assignment: { levels, domains }, pods }: PinnedSet,
  ranks: Ranks | undefined,
  closed: ReadonlySet<string>,
): Placing {
  const byKey = new Map<string, { place: Labels; left: number }>();
  const byRank = domains.flatMap(({ values, count }) => {
    const place = Object.fromEntries(levels.map((level, at) => [level, values[at] ?? ""]));
    const domain = byKey.get(values.join("/")) ?? { place, left: 0 };
    byKey.set(values.join("/"), domain);
    domain.left += count;
    return Array.from({ length: count }, () => domain);
  });
  const live = pods.filter(isLive);
  for (const { spec } of live.filter((pod) => !isGated(pod))) {
    const domain = byKey.get(levels.map((level) => spec.nodeSelector?.[level]).join("/"));
    if (domain) domain.left--;
  }
  const take = (domain: (typeof byRank)[number] | undefined) =>
    domain && domain.left-- > 0 ? domain.place : undefined;
  const isClosed = (place: Labels) => closed.has(place[HOSTNAME] ?? "");

  const gated = live
    .filter(isGated)
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
  const openFirst = [...byKey.values()].sort((a, b) => Number(isClosed(a.place)) - Number(isClosed(b.place)));
  let areRanked = true;
  const wanted = gated.flatMap((pod) => {
    const own = take(byRank[rankOf(pod, ranks)]);
    const place = own ?? take(openFirst.find(({ left }) => left > 0));
    areRanked &&= own !== undefined;
    return place ? [{ pod, place }] : [];
  });
  const moves = wanted.filter(({ place }) => !isClosed(place));
  const turns = areRanked ? [moves.slice(0, 1), moves.slice(1)] : moves.map((move) => [move]);
  return {
    turns: turns.filter((turn) => turn.length > 0),
    awaited: [...new Set(wanted.flatMap(({ place }) => (isClosed(place) && place[HOSTNAME]) || []))],
  };
}

/** Whether its controller has yet to make some of its pods. */
export function lacksPods({ assignment, pods }: PinnedSet): boolean {
  const made = pods.filter((pod) => isLive(pod) || pod.status?.phase === "Succeeded");
  return made.length < assignment.domains.reduce((sum, { count }) => sum + count, 0);
}
