import { inParallel } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { save } from "../../clients/kube/save.ts";
import type { Services } from "../../clients/services.ts";
import { nodeSlices } from "../../model/api/berth.ts";
import type { NamedNode } from "../../scheduling/nodes/capacity.ts";
import { type StoredSizes, slicesOf, toNodeSlices } from "../../scheduling/nodes/slices.ts";

const WRITES_AT_ONCE = 4;

/** Stores a cluster's nodes, or forgets them, and tells admission if that changed anything. */
export async function saveNodes(
  { manager, publish }: Services,
  cluster: string,
  nodes: readonly NamedNode[] | undefined,
  sizes?: StoredSizes,
): Promise<void> {
  const { items } = await manager.list(nodeSlices, { labelSelector: slicesOf(cluster) });
  const stored = new Map(items.map((slice) => [slice.metadata.name, slice]));
  const wanted = nodes ? toNodeSlices(cluster, nodes, sizes) : [];
  const changed = wanted.filter(({ metadata, spec }) => stored.get(metadata.name)?.spec.nodes !== spec.nodes);
  const surplus = items.filter(({ metadata }) => !wanted.some((each) => each.metadata.name === metadata.name));
  // A conflict means that another look has just written what it saw.
  await inParallel(changed, WRITES_AT_ONCE, (slice) => {
    const read = stored.get(slice.metadata.name);
    const writing = read
      ? save(manager, nodeSlices, read, { ...read, spec: slice.spec })
      : manager.create(nodeSlices, slice);
    return ignoring([409], writing);
  });
  await inParallel(surplus, WRITES_AT_ONCE, ({ metadata }) => ignoring([409], manager.delete(nodeSlices, metadata)));
  if (changed.length + surplus.length > 0) await publish([{ type: "AdmissionDue" }]);
}
