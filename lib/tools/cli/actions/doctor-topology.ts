import { all } from "../../../clients/async.ts";
import { type NodeSlice, nodeSlices } from "../../../model/api/berth.ts";
import { levelsOf, type ResourceFlavor, resourceFlavors, type Topology, topologies } from "../../../model/api/kueue.ts";
import { hasLabels, type Labels } from "../../../model/api/selector.ts";
import { decodeSlice } from "../../../scheduling/nodes/slices.ts";
import type { Access } from "../connect.ts";
import { counted } from "../output/text.ts";
import { type Checkup, failed, passed, warning } from "./checkup.ts";

const NAME = "Topology";

function labelsIn(slice: NodeSlice): Labels[] {
  const { kinds = [], nodes = [] } = decodeSlice(slice) ?? {};
  return nodes.map(({ kind, labels }) => ({ ...kinds[kind]?.labels, ...labels }));
}

function judgeFlavor(
  { metadata, spec }: ResourceFlavor,
  topology: Topology | undefined,
  nodes: readonly Labels[],
): Checkup {
  const flavor = `ResourceFlavor ${metadata.name}`;
  if (!topology)
    return failed(
      NAME,
      `${flavor} names a Topology that does not exist, so its queues admit nothing.`,
      `Create Topology ${spec.topologyName}.`,
    );
  const levels = levelsOf(topology);
  const own = nodes.filter((labels) => hasLabels(labels, spec.nodeLabels));
  if (!own.length)
    return warning(
      NAME,
      `No node that Berth has read has the nodeLabels of ${flavor}.`,
      "Add such nodes, and let Berth list nodes and pods on their cluster.",
    );
  const usable = own.filter((labels) => levels.every((level) => level in labels)).length;
  if (usable === own.length)
    return passed(NAME, `${flavor} has ${counted(usable, "node")} in Topology ${spec.topologyName}.`);
  const lacking = levels.filter((level) => own.some((labels) => !(level in labels)));
  return (usable ? warning : failed)(
    NAME,
    `Gangs can use ${usable} of the ${counted(own.length, "node")} of ${flavor}. The rest lack ${lacking.join(" or ")}.`,
    `Label them for every level of Topology ${spec.topologyName}, or use a Topology without that level.`,
  );
}

/** One for each flavor that names a Topology. */
export const judgeTopologies = (
  flavors: readonly ResourceFlavor[],
  known: readonly Topology[],
  slices: readonly NodeSlice[],
): Checkup[] => {
  const nodes = slices.flatMap(labelsIn);
  return flavors.map((flavor) =>
    judgeFlavor(
      flavor,
      known.find(({ metadata }) => metadata.name === flavor.spec.topologyName),
      nodes,
    ),
  );
};

export async function checkTopologies({ manager }: Access): Promise<Checkup[]> {
  const flavors = (await manager.list(resourceFlavors)).items.filter(({ spec }) => spec.topologyName);
  if (!flavors.length) return [];
  const [known, slices] = await all([manager.list(topologies), manager.list(nodeSlices)]);
  return judgeTopologies(flavors, known.items, slices.items);
}
