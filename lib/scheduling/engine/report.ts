import type { ClusterQueue } from "../../model/api/kueue/cluster-queue.ts";
import type { Cohort } from "../../model/api/kueue/cohort.ts";
import type { Snapshot } from "../admission/model.ts";
import { rootlessCohorts } from "./cohort-cycles.ts";
import { shareOf } from "./share.ts";
import { buildForest, type TreeNode } from "./tree.ts";

/** The largest integer that JSON carries exactly. It stands for the share of a borrower with a weight of zero. */
const LARGEST_SHARE = Number.MAX_SAFE_INTEGER;

function sharesOf(nodes: Iterable<TreeNode>): Map<string, number> {
  const fair = [...nodes].filter(({ tree }) => tree.strategies);
  return new Map(fair.map((node) => [node.name, Math.min(LARGEST_SHARE, Math.ceil(shareOf(node)))]));
}

/** `status.fairSharing.weightedShare` of each queue and cohort in a tree that shares fairly. */
export function weightedShares(snapshot: Snapshot): { queues: Map<string, number>; cohorts: Map<string, number> } {
  const { queues, cohorts } = buildForest(snapshot);
  return { queues: sharesOf(queues.values().map(({ node }) => node)), cohorts: sharesOf(cohorts.values()) };
}

/** The names of the queues whose cohort has no root. */
export function queuesUnderCycle(cohorts: readonly Cohort[], queues: readonly ClusterQueue[]): Set<string> {
  const rootless = rootlessCohorts(cohorts);
  return new Set(queues.filter(({ spec }) => rootless.has(spec.cohortName ?? "")).map(({ metadata }) => metadata.name));
}
