import type { NodeShape } from "../../model/api/berth.ts";
import { holds } from "../../model/api/conditions.ts";
import { hasEnded, type Node, type Pod } from "../../model/api/core.ts";
import { MARK } from "../../model/api/names.ts";
import type { Taint } from "../../model/api/pod.ts";
import { toAmounts } from "../../model/api/quantity.ts";
import { podRequests } from "../requests/requests.ts";
import { mergeNodes, type NodeFacts } from "./merge-nodes.ts";

/** Taints that repeat the Ready condition or `spec.unschedulable`, and may lag behind them. */
const ECHO_TAINT = /^node\.kubernetes\.io\/(not-ready|unreachable|unschedulable)$/;

/** Taints that Kubernetes and autoscalers put on a node while it starts, struggles or leaves. */
const PASSING_TAINT =
  /^(node\.kubernetes\.io\/(.+-pressure|network-unavailable|out-of-service)|node\.cloudprovider\.kubernetes\.io\/.+|ToBeDeletedByClusterAutoscaler|karpenter\.sh\/(disrupted|unregistered))$/;

const isLasting = ({ key, effect }: Taint): boolean =>
  effect !== "PreferNoSchedule" && !ECHO_TAINT.test(key) && !PASSING_TAINT.test(key);

const takesPods = (node: Node): boolean =>
  holds(node, "Ready") && !node.spec.unschedulable && !node.spec.taints?.some(({ key }) => PASSING_TAINT.test(key));

function factsOf(node: Node, strangers: readonly Pod[]): NodeFacts {
  const allocatable = Object.fromEntries(Object.entries(toAmounts(node.status?.allocatable)).filter(([, a]) => a > 0n));
  const used = new Map([["pods", BigInt(strangers.length)]]);
  for (const [resource, amount] of strangers.flatMap(({ spec }) => Object.entries(podRequests(spec)))) {
    used.set(resource, (used.get(resource) ?? 0n) + amount);
  }
  const isOpen = takesPods(node);
  const free = Object.entries(allocatable).map(([resource, amount]) => {
    const left = amount - (used.get(resource) ?? 0n);
    return [resource, isOpen && left > 0n ? left : 0n];
  });
  const taints = (node.spec.taints ?? []).filter(isLasting);
  return {
    labels: node.metadata.labels ?? {},
    taints: taints.map(({ key, value, effect }) => ({ key, ...(value ? { value } : {}), effect })),
    allocatable,
    free: { ...(isOpen ? {} : { pods: 0n }), ...Object.fromEntries(free) },
  };
}

/**
 * A worker's nodes as a short list of shapes, equal for an unchanged cluster whatever the order of the input.
 * Berth's own pods are not subtracted: placement subtracts its reservations, which are right the moment a job ends.
 */
export function nodeShapes(nodes: readonly Node[], pods: readonly Pod[], managerUid: string): NodeShape[] {
  const strangers = pods.filter((pod) => !hasEnded(pod) && pod.metadata.labels?.[MARK.manager] !== managerUid);
  const byNode = Map.groupBy(strangers, ({ spec }) => spec.nodeName);
  // A node that has not reported its size says nothing about what fits.
  const reporting = nodes.filter(({ status }) => Object.keys(status?.allocatable ?? {}).length > 0);
  return mergeNodes(reporting.map((node) => factsOf(node, byNode.get(node.metadata.name) ?? [])));
}
