import type { NodeShape } from "../../model/api/berth.ts";
import { holds } from "../../model/api/conditions.ts";
import { hasEnded, type Node, type Pod } from "../../model/api/core.ts";
import { MARK } from "../../model/api/names.ts";
import type { Taint } from "../../model/api/pod.ts";
import { type Amounts, toAmounts } from "../../model/api/quantity.ts";
import { podRequests } from "../requests/requests.ts";
import { mergeNodes, type NodeFacts } from "./merge-nodes.ts";

/** Taints that repeat the Ready condition or `spec.unschedulable`, and may lag behind them. */
const ECHO_TAINT = /^node\.kubernetes\.io\/(not-ready|unreachable|unschedulable)$/;

/** Taints that Kubernetes and autoscalers put on a node while it starts, struggles or leaves. */
const PASSING_TAINT =
  /^(node\.kubernetes\.io\/(.+-pressure|network-unavailable|out-of-service)|node\.cloudprovider\.kubernetes\.io\/.+|ToBeDeletedByClusterAutoscaler|(startup|ignore|status)-taint\.cluster-autoscaler\.kubernetes\.io\/.+|karpenter\.sh\/(disrupted|unregistered))$/;

const isLasting = ({ key, effect }: Taint): boolean =>
  effect !== "PreferNoSchedule" && !ECHO_TAINT.test(key) && !PASSING_TAINT.test(key);

export const lastingTaints = ({ spec }: Node): Taint[] =>
  (spec.taints ?? []).filter(isLasting).map(({ key, value, effect }) => ({ key, ...(value ? { value } : {}), effect }));

export const takesPods = (node: Node): boolean =>
  holds(node, "Ready") && !node.spec.unschedulable && !node.spec.taints?.some(({ key }) => PASSING_TAINT.test(key));

/** The pods of one of Berth's Workloads on one node. */
export interface OwnPods {
  readonly workloadUid: string;
  /** Includes `pods`. */
  readonly used: Amounts;
}

export interface NamedNode extends NodeFacts {
  readonly name: string;
  readonly own: readonly OwnPods[];
}

function usedBy(pods: readonly Pod[]): Amounts {
  const used: Record<string, bigint> = { pods: BigInt(pods.length) };
  for (const [resource, amount] of pods.flatMap(({ spec }) => Object.entries(podRequests(spec)))) {
    used[resource] = (used[resource] ?? 0n) + amount;
  }
  return used;
}

function describeNode(node: Node, podsByWorkload: ReadonlyMap<string | undefined, readonly Pod[]>): NamedNode {
  const allocatable = Object.fromEntries(Object.entries(toAmounts(node.status?.allocatable)).filter(([, a]) => a > 0n));
  const used = usedBy(podsByWorkload.get(undefined) ?? []);
  const isOpen = takesPods(node);
  const free = Object.entries(allocatable).map(([resource, amount]) => {
    const left = amount - (used[resource] ?? 0n);
    return [resource, isOpen && left > 0n ? left : 0n];
  });
  return {
    name: node.metadata.name,
    labels: node.metadata.labels ?? {},
    taints: lastingTaints(node),
    allocatable,
    free: { ...(isOpen ? {} : { pods: 0n }), ...Object.fromEntries(free) },
    own: [...podsByWorkload].flatMap(([workloadUid, pods]) => (workloadUid ? { workloadUid, used: usedBy(pods) } : [])),
  };
}

/**
 * A cluster's nodes with their room. Berth's own pods are listed and not subtracted: placement subtracts its
 * reservations, which are right the moment a job ends. `managerUid` is undefined for the manager, whose pods lack it.
 */
export function namedNodes(nodes: readonly Node[], pods: readonly Pod[], managerUid: string | undefined): NamedNode[] {
  const byNode = Map.groupBy(
    pods.filter((pod) => !hasEnded(pod)),
    ({ spec }) => spec.nodeName,
  );
  const workloadOf = ({ metadata: { labels = {} } }: Pod) =>
    labels[MARK.manager] === managerUid ? (labels[MARK.workloadUid] ?? (managerUid && "")) : undefined;
  // A node that has not reported its size says nothing about what fits.
  const reporting = nodes.filter(({ status }) => Object.keys(status?.allocatable ?? {}).length > 0);
  return reporting.map((node) => describeNode(node, Map.groupBy(byNode.get(node.metadata.name) ?? [], workloadOf)));
}

/** A worker's nodes as a short list of shapes, equal for an unchanged cluster whatever the order of the input. */
export const nodeShapes = (nodes: readonly Node[], pods: readonly Pod[], managerUid: string): NodeShape[] =>
  mergeNodes(namedNodes(nodes, pods, managerUid));
