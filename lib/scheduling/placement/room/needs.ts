import type { ResourceFlavor } from "../../../model/api/kueue.ts";
import type { NodeSelectorTerm } from "../../../model/api/pod.ts";
import type { Requirement } from "../../../model/api/selector.ts";
import type { Assignment, PodSetDemand } from "../../admission/model.ts";
import type { PodNeed, Pods } from "../plugin.ts";

/** Pods by the key of their need. */
export type Tally = Map<string, Pods>;

const MATCHES_NOTHING: Requirement = { key: "", operator: "In", values: [] };

/** Node names are not known here, so `matchFields` may match. A term with nothing in it matches no node. */
const requirementsOf = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): readonly Requirement[] =>
  matchExpressions.length + matchFields.length > 0 ? matchExpressions : [MATCHES_NOTHING];

function toNeed(podSet: PodSetDemand, flavors: readonly ResourceFlavor[]): PodNeed {
  const asked = Object.entries(podSet.requested).filter(([, amount]) => amount > 0n);
  const requests = new Map(asked.map(([resource, amount]) => [resource, Number(amount)])).set("pods", 1);
  const nodeLabels = [podSet.nodeSelector, ...flavors.map(({ spec }) => spec.nodeLabels ?? {})]
    .flatMap((labels) => Object.entries(labels))
    .map(([key, value]) => ({ key, operator: "In", values: [value] }));
  const nodeTerms = podSet.nodeTerms.map(requirementsOf);
  const tolerations = [...podSet.tolerations, ...flavors.flatMap(({ spec }) => spec.tolerations ?? [])];
  const key = JSON.stringify([[...requests], nodeLabels, nodeTerms, tolerations]);
  return { key, requests, nodeLabels, nodeTerms, tolerations };
}

const lastNeeds = new WeakMap<PodSetDemand, { flavors: readonly ResourceFlavor[]; need: PodNeed }>();

function needOf(podSet: PodSetDemand, flavors: readonly ResourceFlavor[]): PodNeed {
  const last = lastNeeds.get(podSet);
  if (last?.flavors.length === flavors.length && last.flavors.every((each, at) => each === flavors[at])) {
    return last.need;
  }
  const need = toNeed(podSet, flavors);
  lastNeeds.set(podSet, { flavors, need });
  return need;
}

export function addPods(tally: Tally, pods: Iterable<Pods>, sign: 1 | -1 = 1): Tally {
  for (const { need, count } of pods) {
    const sum = (tally.get(need.key)?.count ?? 0) + sign * count;
    if (sum > 0) tally.set(need.key, { need, count: sum });
    else tally.delete(need.key);
  }
  return tally;
}

/** The pods that an assignment would start. Pod sets with equal needs count as one. */
export function podsOf(
  podSets: readonly PodSetDemand[],
  assignment: Assignment,
  flavors: ReadonlyMap<string, ResourceFlavor>,
): Pods[] {
  const pods = assignment.flatMap(({ name, count, flavors: byResource }) => {
    const podSet = podSets.find((each) => each.name === name);
    const chosen = [...new Set(Object.values(byResource))].sort().flatMap((flavor) => flavors.get(flavor) ?? []);
    return podSet && count > 0 ? [{ need: needOf(podSet, chosen), count }] : [];
  });
  return pods.length > 1 ? [...addPods(new Map(), pods).values()] : pods;
}
