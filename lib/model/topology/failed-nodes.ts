import { conditionOf } from "../api/conditions.ts";
import type { Node, Pod } from "../api/core.ts";
import { untoleratedTaint } from "../api/pod.ts";
import type { Workload } from "../api/workload.ts";
import type { Ranks } from "../jobs/job-kind.ts";
import { isGated } from "./pinning.ts";
import { hostsIn, isLive, type PinnedSet, placeGatedPods } from "./places.ts";
import { HOSTNAME } from "./request.ts";

/** By the label with which an assignment names them, which need not be their name. */
export type Hosts = ReadonlyMap<string, Node>;

export const byHostname = (nodes: readonly Node[]): Hosts =>
  new Map(nodes.map((node) => [node.metadata.labels?.[HOSTNAME] ?? "", node]));

export const unhealthyNodesOf = ({ status }: Workload): string[] =>
  status?.unhealthyNodes?.map(({ name }) => name) ?? [];

/** Whether a scheduler would bind the pod there. */
export function takesPod(node: Node | undefined, { spec }: Pod): boolean {
  if (!node || node.spec.unschedulable || conditionOf(node, "Ready")?.status !== "True") return false;
  return !untoleratedTaint(node.spec.taints ?? [], spec.tolerations ?? []);
}

/** The assigned hosts that take no new pod of the set. */
export function closedHosts({ assignment, pods: [sample] }: PinnedSet, hosts: Hosts): Set<string> {
  return new Set(sample ? hostsIn(assignment).filter((host) => !takesPod(hosts.get(host), sample)) : []);
}

export interface NodeFindings {
  /** The hosts whose pods have to be placed again. */
  readonly failed: readonly string[];
  /** Pods that can never be bound where they are pinned. */
  readonly stranded: readonly Pod[];
  /** False if its pods have only an affinity, which cannot be changed once the job has started. */
  readonly canMove: boolean;
  readonly hasPodsToUngate: boolean;
}

/**
 * A closed host fails a pod set once a pod needs it and none still runs there. So a cordon disturbs no running pod, and
 * a node may go when its pods have succeeded. One that is `listed` as failed stays so until it is open again.
 */
export function examineNodes(
  set: PinnedSet,
  ranks: Ranks | undefined,
  { hosts, listed }: { hosts: Hosts; listed: readonly string[] },
): NodeFindings {
  const [assigned, closed] = [hostsIn(set.assignment), closedHosts(set, hosts)];
  const { turns, awaited } = placeGatedPods(set, ranks, closed);
  const ungated = set.pods.filter((pod) => !isGated(pod));
  const byPin = Map.groupBy(ungated, ({ spec }) => spec.nodeSelector?.[HOSTNAME]);
  const loose = byPin.get(undefined) ?? [];
  const isLost = ({ spec: { nodeName } }: Pod) => !assigned.some((host) => hosts.get(host)?.metadata.name === nodeName);

  const failed = [...closed].filter((host) => {
    const node = hosts.get(host);
    const isReporting = node !== undefined && conditionOf(node, "Ready") !== undefined;
    const bound = ungated.filter(({ spec }) => spec.nodeName !== undefined && spec.nodeName === node?.metadata.name);
    const isNeeded =
      awaited.includes(host) ||
      byPin.has(host) ||
      bound.length > 0 ||
      loose.some((pod) => !pod.spec.nodeName || isLost(pod));
    return listed.includes(host) || (isNeeded && !(isReporting && bound.some(isLive)));
  });
  const stranded = [...byPin].flatMap(([host, pods]) =>
    host !== undefined && assigned.length > 0 && (failed.includes(host) || !assigned.includes(host))
      ? pods.filter((pod) => isLive(pod) && !pod.spec.nodeName)
      : [],
  );
  return { failed, stranded, canMove: !loose.length, hasPodsToUngate: turns.length > 0 };
}
