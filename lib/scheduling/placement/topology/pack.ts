import type { TopologyRequest } from "../../../model/topology/request.ts";
import type { PodNeed } from "../plugin.ts";
import { podsPerNode } from "../room/packing.ts";
import { asksOf } from "../room/room.ts";
import type { BinAt, Domain } from "./domains.ts";

// Chooses the domains for one pod set, with the results that Kueue gives. A depth is the length of a domain's path.

/** A pod set that is placed by topology. */
export interface Gang {
  readonly name: string;
  readonly count: number;
  readonly need: PodNeed;
  readonly request: TopologyRequest;
  /** Those of its Topology, widest first. */
  readonly levels: readonly string[];
}

/** A gang, and the one pod of another pod set that has to stay with it. */
export interface Group extends Gang {
  readonly leader?: Gang | undefined;
}

/** A domain with its room for one gang. */
export interface Space {
  readonly domain: Domain;
  readonly children: readonly Space[];
  /** Less those that would be left over from a whole inner slice. */
  readonly pods: number;
  /** Whole outermost slices, or pods if the gang has no slices. Zero below the slices' level. */
  readonly slices: number;
}

export interface Share {
  readonly space: Space;
  readonly pods: number;
}

export const depthOf = ({ levels }: Gang, level: string): number => levels.indexOf(level) + 1;

/** Widest first. A gang without slices has slices of one pod. */
function layersOf(gang: Gang) {
  const [outer = { depth: gang.levels.length, size: 1 }, ...inner] = gang.request.slices.map(({ level, size }) => ({
    depth: depthOf(gang, level),
    size,
  }));
  /** Below the outermost slices, a domain of this depth takes pods in multiples of this. */
  const unitAt = (depth: number) => (depth > outer.depth && inner.find((each) => each.depth >= depth)?.size) || 1;
  return { outer, unitAt };
}

/** Keeps the sums exact where a node states no limit and a pod asks for nothing. */
const MAX_PODS_ON_A_NODE = 1_000_000;
const NO_CHILDREN: readonly Space[] = [];

export function measure(within: Domain, gang: Gang, binAt: BinAt): Space {
  const { outer, unitAt } = layersOf(gang);
  const asks = asksOf(gang.need);
  function spaceIn(domain: Domain): Space {
    const depth = domain.path.length;
    const isLeaf = depth === gang.levels.length;
    const children = isLeaf ? NO_CHILDREN : domain.children.map(spaceIn);
    const unit = unitAt(depth + 1);
    let [pods, slices] = [0, 0];
    for (const at of isLeaf ? domain.members : []) {
      const bin = binAt(at);
      if (bin) pods += Math.min(podsPerNode(bin, gang.need, asks), MAX_PODS_ON_A_NODE);
    }
    for (const child of children) {
      pods += child.pods - (child.pods % unit);
      slices += child.slices;
    }
    return { domain, children, pods, slices: depth === outer.depth ? Math.floor(pods / outer.size) : slices };
  }
  return spaceIn(within);
}

export const spacesAt = (within: Space, depth: number): Space[] =>
  within.domain.path.length >= depth ? [within] : within.children.flatMap((child) => spacesAt(child, depth));

const isUnconstrained = ({ request }: Gang): boolean => !request.required && !request.preferred;

/** The largest first, so that few are needed. An unconstrained gang takes the smallest, and leaves whole ones to others. */
const inOrder = (spaces: readonly Space[], gang: Gang): Space[] => {
  const sign = isUnconstrained(gang) ? 1 : -1;
  return spaces
    .filter(({ pods }) => pods > 0)
    .sort((a, b) => sign * (a.slices - b.slices) || a.pods - b.pods || a.domain.order - b.domain.order);
};

function smallestHolding(
  spaces: readonly Space[],
  units: number,
  unitsIn: (space: Space) => number,
): Space | undefined {
  let best: Space | undefined;
  for (const space of spaces) if (unitsIn(space) >= units && (!best || unitsIn(space) < unitsIn(best))) best = space;
  return best;
}

/** Takes domains whole until one could hold the rest, which then goes to the tightest that can. */
function fill(
  spaces: readonly Space[],
  gang: Gang,
  pods: number,
  size: number,
  unitsIn: (space: Space) => number,
): Share[] {
  const ordered = inOrder(spaces, gang);
  const shares: Share[] = [];
  let left = pods / size;
  for (const [at, space] of ordered.entries()) {
    if (unitsIn(space) >= left) {
      const last = isUnconstrained(gang) ? space : smallestHolding(ordered.slice(at), left, unitsIn);
      return [...shares, { space: last ?? space, pods: left * size }];
    }
    if (unitsIn(space) > 0) shares.push({ space, pods: unitsIn(space) * size });
    left -= unitsIn(space);
  }
  return shares;
}

const slicesIn = ({ slices }: Space): number => slices;

/** The depth at which the search for one domain that holds it all begins. */
export function firstDepthOf(gang: Gang): number {
  const { required, preferred, slices } = gang.request;
  const level = required ?? preferred;
  return level ? depthOf(gang, level) : slices.length ? 1 : gang.levels.length;
}

/** The tightest domain of the requested level that holds it, else of a wider level if it may. The root, to spread it. */
export function chooseDomain(root: Space, gang: Gang, unitsIn = slicesIn): Space | undefined {
  const units = gang.count / layersOf(gang).outer.size;
  const first = firstDepthOf(gang);
  for (let depth = first; depth >= (gang.request.preferred ? 1 : first); depth--) {
    const found = smallestHolding(inOrder(spacesAt(root, depth), gang), units, unitsIn);
    if (found) return found;
  }
  return !gang.request.required && unitsIn(root) >= units ? root : undefined;
}

/** The pods for each leaf of a domain that holds them all, in the order of the leaves' paths. */
export function spread(within: Space, gang: Gang): Share[] {
  const { outer, unitAt } = layersOf(gang);
  const start = Math.max(within.domain.path.length, isUnconstrained(gang) ? firstDepthOf(gang) - 1 : 0);
  let shares: Share[] = spacesAt(within, start).map((space) => ({ space, pods: gang.count }));
  for (let depth = start + 1; depth <= gang.levels.length; depth++) {
    const unit = unitAt(depth);
    // Down to the slices' level all chosen domains are pooled. Below it each keeps its own slices.
    shares =
      depth <= outer.depth
        ? fill(
            shares.flatMap(({ space }) => space.children),
            gang,
            gang.count,
            outer.size,
            slicesIn,
          )
        : shares.flatMap(({ space, pods }) =>
            fill(space.children, gang, pods, unit, (each) => Math.floor(each.pods / unit)),
          );
  }
  return shares.sort((a, b) => a.space.domain.order - b.space.domain.order);
}

/** How many of the gang's pods the domain holds, in whole slices. */
export function usablePods(space: Space, gang: Gang): number {
  const { depth, size } = layersOf(gang).outer;
  return space.domain.path.length <= depth ? space.slices * size : space.pods;
}
