import { OPTION } from "../../model/api/names.ts";
import type { PlacementPolicy } from "../../model/api/placement-policy.ts";
import type { Policy } from "./plugin.ts";

export const pinnedClusters = (pin: string | undefined): string[] => pin?.split(/[\s,]+/).filter(Boolean) ?? [];

const sourceOf = ({ metadata }: PlacementPolicy): string => `PlacementPolicy ${metadata.name}`;

function allowedBy(layers: readonly PlacementPolicy[], pin: string | undefined): Policy["allowed"] {
  const fixed = layers
    .filter(({ spec }) => spec.placementType === "PickFixed")
    .map((layer) => ({ source: sourceOf(layer), names: layer.spec.clusterNames ?? [] }));
  const names = pinnedClusters(pin);
  return names.length > 0 ? [...fixed, { source: `the job's ${OPTION.clusters}`, names }] : fixed;
}

/**
 * `narrowing` are the policies of the LocalQueue and the job. Whoever may submit a job chooses those, so they add
 * conditions and preferences but open no tainted cluster.
 */
export function combinePolicies(
  ofQueue: PlacementPolicy | undefined,
  narrowing: readonly PlacementPolicy[],
  pin: string | undefined,
): Policy {
  const layers = [...new Set(ofQueue ? [ofQueue, ...narrowing] : narrowing)];
  const types = layers.map(({ spec }) => spec.placementType);
  return {
    placementType: types.includes("PickN") ? "PickN" : types.includes("PickFixed") ? "PickFixed" : "PickAll",
    numberOfClusters: Math.min(...layers.map(({ spec }) => spec.numberOfClusters ?? Infinity)),
    allowed: allowedBy(layers, pin),
    required: layers.flatMap((layer) => {
      const required = layer.spec.affinity?.clusterAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
      const terms = required?.clusterSelectorTerms ?? [];
      return terms.length > 0 ? [{ source: sourceOf(layer), terms }] : [];
    }),
    preferred: layers.flatMap(
      ({ spec }) => spec.affinity?.clusterAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [],
    ),
    spread: layers.flatMap(({ spec }) => spec.topologySpreadConstraints ?? []),
    tolerations: ofQueue?.spec.tolerations ?? [],
    ignoresTaints: ofQueue?.spec.placementType === "PickFixed",
  };
}
