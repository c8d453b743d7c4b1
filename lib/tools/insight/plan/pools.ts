import { NODE_CLASS_KINDS, type NodePool, nodeClaims, nodePools } from "../../../model/api/autoscalers.ts";
import { nodeSlices, workerClusters } from "../../../model/api/berth.ts";
import { NODE_LABEL, type Pool } from "../../../model/api/capacity.ts";
import type { Node } from "../../../model/api/core.ts";
import { formatAmounts, toAmounts } from "../../../model/api/quantity.ts";
import { karpenterPools, launchesOf, openNodes } from "../../../scheduling/autoscalers/karpenter.ts";
import { sizesFor } from "../../../scheduling/autoscalers/sizes.ts";
import { decodeSlice, firstSliceOf, type StoredSizes } from "../../../scheduling/nodes/slices.ts";
import { addAmounts } from "../../../scheduling/volcano/quota-fields.ts";
import { type Entry, objectsIn } from "./manifests.ts";
import type { ManifestStore } from "./store.ts";

function storedSizes(store: ManifestStore, cluster: string): StoredSizes | undefined {
  const slice = store.find(nodeSlices, { name: firstSliceOf(cluster) });
  return slice && decodeSlice(slice)?.sizes;
}

/** One that was typed has no status, and its Nodes still count against its limits. */
function withUse(pool: NodePool, nodes: readonly Node[]): NodePool {
  const own = nodes.filter(({ metadata }) => metadata.labels?.[NODE_LABEL.nodePool] === pool.metadata.name);
  const used = addAmounts(own.map(({ status }) => toAmounts(status?.capacity ?? status?.allocatable)));
  return { ...pool, status: pool.status ?? { resources: formatAmounts(used), nodes: own.length } };
}

/** What a survey would make of a worker's files. NodePools in them replace those that the manager knew of. */
export function surveyPools(
  store: ManifestStore,
  cluster: string,
  { given, nodes }: { readonly given: readonly Entry[]; readonly nodes: readonly Node[] },
  nowMs: number,
): { nodes: readonly Node[]; pools?: Pool[]; sizes?: StoredSizes } {
  const distinct = new Map(objectsIn(given, nodePools).map((each) => [each.metadata.name, withUse(each, nodes)]));
  const karpenter = {
    nodePools: [...distinct.values()],
    claims: objectsIn(given, nodeClaims),
    classes: new Map(NODE_CLASS_KINDS.map((kind) => [kind.group, objectsIn(given, kind)])),
  };
  const launches = launchesOf(karpenter, nodes, nowMs);
  const before = store.find(workerClusters, { name: cluster })?.status?.pools ?? [];
  const kept = before.filter(({ autoscaler }) => !distinct.size || autoscaler !== "Karpenter");
  const pools = [...karpenterPools(karpenter, launches, nowMs), ...kept];
  if (!pools.length) return { nodes };
  const { known = [], isComplete = false } = storedSizes(store, cluster) ?? {};
  const sizes = { known: sizesFor(pools, nodes, known), isComplete: isComplete && !distinct.size };
  return { nodes: openNodes(karpenter, launches, nodes), pools, sizes };
}

export function poolNotes(store: ManifestStore): string[] {
  const workers = store.all(workerClusters).filter(({ status }) => status?.pools?.length);
  const unsized = workers
    .filter(({ status }) => status?.pools?.some(({ autoscaler }) => autoscaler === "Karpenter"))
    .flatMap(({ metadata: { name } }) => (storedSizes(store, name)?.isComplete ? [] : name));
  return [
    ...(workers.length ? ["Every launch is taken to succeed, unless the files record a shortage."] : []),
    ...(unsized.length
      ? [
          `A plan does not ask EC2, so it knows only the sizes of node that the files show for ${unsized.join(", ")}. Any other size is taken to suit any pod, and to hold one.`,
        ]
      : []),
  ];
}
