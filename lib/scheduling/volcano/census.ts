import { podTemplate } from "../../model/api/pod.ts";
import type { Workload } from "../../model/api/workload.ts";
import { isIn } from "../../model/workload/phase.ts";

/** What only the Workloads themselves can tell, by the name of their ClusterQueue. */
export interface Census {
  readonly unfinished: ReadonlyMap<string, number>;
  readonly finished: ReadonlyMap<string, number>;
  /** The resources that the unfinished ones ask for. */
  readonly requested: ReadonlySet<string>;
}

function resourcesOf({ spec, status }: Workload): string[] {
  const written = spec.podSets.flatMap(({ template }) => {
    const pod = podTemplate.safeParse(template).data?.spec;
    const parts = pod ? [pod, ...pod.containers, ...(pod.initContainers ?? [])] : [];
    return [pod?.overhead, ...parts.flatMap(({ resources }) => [resources?.requests, resources?.limits])];
  });
  // These add what a LimitRange or a transformation makes of it.
  const charged = [
    ...(status?.resourceRequests ?? []).map(({ resources }) => resources),
    ...(status?.admission?.podSetAssignments ?? []).map(({ resourceUsage }) => resourceUsage),
  ];
  return [...written, ...charged].flatMap((list) => Object.keys(list ?? {}));
}

/** Counts the Workloads of the ClusterQueues in `names`. */
export function takeCensus(workloads: readonly Workload[], names: ReadonlySet<string>): Census {
  const [unfinished, finished, requested] = [new Map<string, number>(), new Map<string, number>(), new Set<string>()];
  for (const workload of workloads) {
    const name = workload.status?.admission?.clusterQueue ?? workload.spec.queueName ?? "";
    if (!names.has(name)) continue;
    const counts = isIn(workload, "Finished") ? finished : unfinished;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    if (counts === unfinished) for (const resource of resourcesOf(workload)) requested.add(resource);
  }
  return { unfinished, finished, requested };
}
