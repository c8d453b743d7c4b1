import { perObject, remembered } from "../../../model/memo.ts";
import type { TopologyAssignment } from "../../../model/topology/assignment.ts";
import type { PodNeed } from "../plugin.ts";
import { type Bin, labelOf, type Nodes, type Use } from "../room/nodes.ts";
import { podsPerNode } from "../room/packing.ts";
import { plus, roomFor } from "../room/room.ts";

/** The nodes that agree on a Topology's first levels, so rack r1 in two blocks is two racks. The root has them all. */
export interface Domain {
  /** Its value at each of those levels. */
  readonly path: readonly string[];
  readonly parent: Domain | undefined;
  /** By their values. A leaf, which is a domain of the lowest level, has none. */
  readonly children: readonly Domain[];
  /** The indexes of its nodes. */
  readonly members: readonly number[];
  /** Its place among all domains, in the order of their paths. */
  readonly order: number;
}

export type BinAt = (at: number) => Bin | undefined;

function treeOf({ empty }: Nodes, levels: readonly string[]): Domain {
  const paths = empty.map((bin) => levels.map((level) => labelOf(bin, level)));
  let made = 0;
  function domainOf(parent: Domain | undefined, path: string[], members: number[]): Domain {
    const children: Domain[] = [];
    const domain = { path, parent, children, members, order: made++ };
    if (path.length === levels.length) return domain;
    const groups = [...Map.groupBy(members, (at) => paths[at]?.[path.length] ?? "")];
    for (const [value, within] of groups.sort(([a], [b]) => (a < b ? -1 : 1)))
      children.push(domainOf(domain, [...path, value], within));
    return domain;
  }
  return domainOf(undefined, [], [...paths.keys().filter((at) => !paths[at]?.includes(undefined))]);
}

const trees = perObject((_nodes: Nodes) => new Map<string, Domain>());

/** Leaves out the nodes that lack the label of a level. */
export const rootOf = (nodes: Nodes, levels: readonly string[]): Domain =>
  remembered(trees(nodes), levels.join(), () => treeOf(nodes, levels));

/** Those with so many values in their path, in order. */
export const domainsAt = (within: Domain, depth: number): Domain[] =>
  within.path.length >= depth || (within.parent && !within.children.length)
    ? [within]
    : within.children.flatMap((child) => domainsAt(child, depth));

export function ancestorAt(domain: Domain, depth: number): Domain {
  return domain.parent && domain.path.length > depth ? ancestorAt(domain.parent, depth) : domain;
}

/** The leaf's pods on its nodes, first fit. What no node has room for overdraws the first. */
export function usesIn({ members }: Domain, binAt: BinAt, need: PodNeed, count: number): Use[] {
  let left = count;
  const counts = members.map((at) => {
    const bin = binAt(at);
    const taken = Math.min(left, bin ? podsPerNode(bin, need) : 0);
    left -= taken;
    return taken;
  });
  return members.flatMap((at, index) => {
    const pods = (counts[index] ?? 0) + (index === 0 ? left : 0);
    return pods > 0 ? { at, room: plus([], roomFor(need), pods) } : [];
  });
}

const leavesByValues = perObject(
  (root: Domain) => new Map(domainsAt(root, Infinity).map((leaf) => [leaf.path.join(), leaf])),
);

/** The room that a reservation names. A place whose nodes have gone takes none. */
export function usesOfPlaces(nodes: Nodes, bins: readonly Bin[], places: TopologyAssignment, need: PodNeed): Use[] {
  const leaves = leavesByValues(rootOf(nodes, places.levels));
  return places.domains.flatMap(({ values, count }) => {
    const leaf = leaves.get(values.join());
    return leaf ? usesIn(leaf, (at) => bins[at], need, count) : [];
  });
}
