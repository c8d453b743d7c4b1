import type { Node } from "../../../model/api/core.ts";
import { type PodSpec, untoleratedTaint } from "../../../model/api/pod.ts";
import { hasLabels, meetsRequirement } from "../../../model/api/selector.ts";
import { podOf } from "../../../scheduling/requests/real-pod.ts";
import { podRequests } from "../../../scheduling/requests/requests.ts";
import { isInStock, isWithinLimits, type Offer, type Source } from "./sources.ts";

/** One of the stand-in's nodes, with the pods that it has or is meant for. */
export interface Machine {
  readonly source: Source;
  readonly offer: Offer;
  /** Undefined until it is launched. */
  readonly node?: Node;
  readonly pods: PodSpec[];
}

export type Plan =
  | { readonly kind: "placed" | "launch"; readonly machine: Machine }
  /** These would all have done, and none is in stock. */
  | { readonly kind: "failed"; readonly source: Source; readonly offers: readonly Offer[] }
  | { readonly kind: "refused"; readonly why: "limits" | "offering" | "requirements" };

export const LEAVING = { key: "karpenter.sh/disrupted", effect: "NoSchedule" };

export const isLeaving = ({ node }: Machine): boolean =>
  node?.spec.taints?.some(({ key }) => key === LEAVING.key) ?? false;

function suits({ source, offer: { size, labels }, pods }: Machine, spec: PodSpec): boolean {
  const { nodeSelector, nodeTerms, tolerations } = podOf(spec);
  const asked = [...pods, spec].map(podRequests);
  const total = (resource: string) => asked.reduce((sum, each) => sum + (each[resource] ?? 0n), 0n);
  return (
    hasLabels(labels, nodeSelector) &&
    (!nodeTerms.length ||
      nodeTerms.some((term) => term.matchExpressions?.every((each) => meetsRequirement(labels, each)))) &&
    !untoleratedTaint(source.taints, tolerations) &&
    Object.keys(podRequests(spec)).every((resource) => total(resource) <= (size.allocatable[resource] ?? 0))
  );
}

export const offersOf = (machines: readonly Machine[], source: Source): Offer[] =>
  machines.filter((each) => each.source === source).map(({ offer }) => offer);

/** Finds the pod a machine, and notes that in `machines`. All sizes of one capacity type are tried in one launch. */
export function planFor(
  spec: PodSpec,
  sources: readonly Source[],
  machines: Machine[],
  isAvoided: (source: Source, offer: Offer) => boolean,
): Plan {
  const found = machines.find((each) => !isLeaving(each) && suits(each, spec));
  found?.pods.push(spec);
  if (found) return { kind: "placed", machine: found };
  const suited = sources
    .flatMap((source) => source.offers.map((offer) => ({ source, offer, pods: [] })))
    .filter((each) => suits(each, spec));
  const allowed = suited.filter(({ source, offer }) => isWithinLimits(source, [...offersOf(machines, source), offer]));
  const open = allowed.filter(({ source, offer }) => !isAvoided(source, offer));
  const [first] = open;
  if (!first) return { kind: "refused", why: allowed.length ? "offering" : suited.length ? "limits" : "requirements" };
  const { source } = first;
  const offers = open
    .filter((each) => each.source === source && each.offer.capacityType === first.offer.capacityType)
    .map((each) => each.offer);
  const offer = offers.find((each) => isInStock(source, each, offersOf(machines, source)));
  if (!offer) return { kind: "failed", source, offers };
  const machine = { source, offer, pods: [spec] };
  machines.push(machine);
  return { kind: "launch", machine };
}
