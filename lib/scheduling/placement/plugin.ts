import type { WorkerCluster } from "../../model/api/berth.ts";
import type { MultiKueueCluster } from "../../model/api/kueue.ts";
import type { ClusterTerm, PreferredTerm, SpreadConstraint } from "../../model/api/placement-policy.ts";
import type { Toleration } from "../../model/api/pod.ts";
import type { Labels, Requirement } from "../../model/api/selector.ts";
import type { Departure } from "../../model/workload/stored-state.ts";
import type { FilterStatus, Skip, Success, Unschedulable } from "./status.ts";

export interface Cluster {
  readonly name: string;
  /** Those of its MultiKueueCluster, and over them those of its WorkerCluster. */
  readonly labels: Labels;
  /** Its WorkerCluster's `spec.properties`. */
  readonly properties: Labels;
  readonly runsKueue: boolean;
  readonly multiKueueCluster: MultiKueueCluster;
  readonly worker: WorkerCluster | undefined;
}

/** Resource name to amount: millicores for `cpu`, whole units for everything else. */
export type Resources = ReadonlyMap<string, number>;

/** What one pod needs of a node, with its flavors' node labels and tolerations added. */
export interface PodNeed {
  /** Equal for equal needs. */
  readonly key: string;
  /** Includes one of `pods`. */
  readonly requests: Resources;
  /** All must hold. */
  readonly nodeLabels: readonly Requirement[];
  /** If there are any, all the requirements of one must hold. */
  readonly nodeTerms: readonly (readonly Requirement[])[];
  readonly tolerations: readonly Toleration[];
}

export interface Pods {
  readonly need: PodNeed;
  readonly count: number;
}

/** Jobs that are equal in all of this share one answer, which is why a job has no name here. */
export interface Job {
  readonly namespace: string;
  readonly clusterQueue: string;
  /** As `Kind.group`. Undefined for a Workload without a job. */
  readonly kind: string | undefined;
  readonly priority: number;
  /** The annotations of its pod templates. */
  readonly podAnnotations: Labels;
  readonly pods: readonly Pods[];
  /** The key of a cluster's `status.cooldowns`. */
  readonly podShape: string;
  /** The cluster that last ran it, and why it left. */
  readonly departure: Departure | undefined;
  /** It uses a PersistentVolumeClaim and has not been declared movable. */
  readonly tiedToVolumes: boolean;
  /** By cluster: what it needs and was not found there. */
  readonly missingObjects: ReadonlyMap<string, readonly string[]>;
  /** By cluster: why its pods would be refused, or its copy was a short while ago. */
  readonly refusals: ReadonlyMap<string, string>;
}

/** The PlacementPolicies of a job's ClusterQueue, its LocalQueue and itself, taken together. */
export interface Policy {
  readonly placementType: "PickAll" | "PickN" | "PickFixed";
  /** The most candidates to pick. */
  readonly numberOfClusters: number;
  /** A cluster must be in each list. `source` names the policy or the annotation. */
  readonly allowed: readonly { readonly source: string; readonly names: readonly string[] }[];
  /** A cluster must match one term of each list. */
  readonly required: readonly { readonly source: string; readonly terms: readonly ClusterTerm[] }[];
  readonly preferred: readonly PreferredTerm[];
  readonly spread: readonly SpreadConstraint[];
  readonly tolerations: readonly Toleration[];
  readonly ignoresTaints: boolean;
}

/** Whether a job's pods fit on a cluster's nodes: `now`, `later` if others leave, or `never`. It is `unknown` if nodes have to be launched. */
export type Fit =
  | { readonly kind: "now" | "unknown" }
  /** It has a reason where the job is placed by topology, or the cluster has pools. */
  | { readonly kind: "later"; readonly reason?: string }
  | { readonly kind: "never"; readonly reason: string };

/** What Berth has reserved on each cluster, less the jobs that this one would preempt. */
export interface Occupancy {
  /** Of all queues, or of the one named. */
  jobsOn(cluster: Cluster, clusterQueue?: string): number;
  /** The sum over its nodes. Undefined if it reports none. */
  freeOn(cluster: Cluster): Resources | undefined;
  /** For the job that is being placed. */
  fitOn(cluster: Cluster): Fit;
}

/** One round of filtering and scoring for one job. Nothing in it outlives the round. */
export interface Cycle {
  readonly nowMs: number;
  readonly job: Job;
  readonly policy: Policy;
  /** All the clusters of the job's queue, unfiltered. */
  readonly clusters: readonly Cluster[];
  /** The candidates that earlier cycles picked for this job. */
  readonly selected: readonly string[];
  readonly occupancy: Occupancy;
  /** The cycle's state: calls `compute` the first time that it is given, and returns that result ever after. */
  once<T>(compute: (cycle: Cycle) => T): T;
}

export type PluginArguments = Readonly<Record<string, unknown>>;

/**
 * Hooks are synchronous and do no I/O. One that throws in `filter` or `score` rules out that cluster for that job;
 * one that throws elsewhere leaves that job unplaced. Either way the job shows the error.
 */
export interface Plugin<Settings = unknown> {
  readonly name: string;
  /** Runs once for each profile, however many points the plugin is registered at. Every hook gets its result. */
  setUp?(args: PluginArguments): Settings;
  /** With PickN: the most clusters to pick in this cycle. Further cycles pick the rest. */
  postBatch?(cycle: Cycle, settings: Settings): number | Skip;
  preFilter?(cycle: Cycle, settings: Settings): Success | Skip;
  filter?(cycle: Cycle, cluster: Cluster, settings: Settings): FilterStatus;
  preScore?(cycle: Cycle, settings: Settings): Success | Skip;
  /** Higher is better. It counts only among clusters on which the profile's earlier scorers tie. */
  score?(cycle: Cycle, cluster: Cluster, settings: Settings): number | Unschedulable;
}

export const POINTS = ["postBatch", "preFilter", "filter", "preScore", "score"] as const;
export type Point = (typeof POINTS)[number];

export type PluginAt<P extends Point, Settings = unknown> = Plugin<Settings> & Required<Pick<Plugin<Settings>, P>>;
export type PostBatchPlugin<Settings = unknown> = PluginAt<"postBatch", Settings>;
export type PreFilterPlugin<Settings = unknown> = PluginAt<"preFilter", Settings>;
export type FilterPlugin<Settings = unknown> = PluginAt<"filter", Settings>;
export type PreScorePlugin<Settings = unknown> = PluginAt<"preScore", Settings>;
export type ScorePlugin<Settings = unknown> = PluginAt<"score", Settings>;
