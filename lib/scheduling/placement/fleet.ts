import type { WorkerCluster } from "../../model/api/berth.ts";
import type { MultiKueueCluster } from "../../model/api/kueue.ts";
import { remembered } from "../../model/memo.ts";
import type { Absentee } from "./explanation.ts";
import type { Cluster, Policy } from "./plugin.ts";

export interface ClusterObjects {
  readonly cluster: MultiKueueCluster;
  readonly worker: WorkerCluster | undefined;
}

/** The clusters of one MultiKueueConfig. */
export interface Members {
  readonly clusters: readonly Cluster[];
  readonly absentees: readonly Absentee[];
}

const lastViews = new WeakMap<MultiKueueCluster, Cluster>();

function viewOf({ cluster, worker }: ClusterObjects): Cluster {
  const last = lastViews.get(cluster);
  if (last && last.worker === worker) return last;
  const protocol = worker?.spec.protocol === "Auto" ? worker.status?.protocol : worker?.spec.protocol;
  const view = {
    name: cluster.metadata.name,
    labels: { ...cluster.metadata.labels, ...worker?.metadata.labels },
    properties: worker?.spec.properties ?? {},
    runsKueue: protocol === "Kueue",
    multiKueueCluster: cluster,
    worker,
  };
  lastViews.set(cluster, view);
  return view;
}

/** Gives a function that looks up a list of cluster names, once for each list. */
export function memberFinder(objects: readonly ClusterObjects[]): (names: readonly string[]) => Members {
  const known = new Map<readonly string[], Members>();
  let byName: Map<string, ClusterObjects> | undefined;
  const find = (names: readonly string[]): Members => {
    byName ??= new Map(objects.map((each) => [each.cluster.metadata.name, each]));
    const clusters: Cluster[] = [];
    const absentees: Absentee[] = [];
    for (const name of new Set(names)) {
      const found = byName.get(name);
      if (found) clusters.push(viewOf(found));
      else absentees.push({ name, reason: "no such MultiKueueCluster" });
    }
    return { clusters, absentees };
  };
  return (names) => remembered(known, names, find);
}

/** The names that a policy or a pin gives in vain. */
export const strangersIn = ({ allowed }: Policy, memberNames: readonly string[]): Absentee[] =>
  [...new Set(allowed.flatMap(({ names }) => names))]
    .filter((name) => !memberNames.includes(name))
    .map((name) => ({ name, reason: "not one of this queue's clusters" }));
