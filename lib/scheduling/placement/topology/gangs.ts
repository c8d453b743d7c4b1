import { holds } from "../../../model/api/conditions.ts";
import { remembered } from "../../../model/memo.ts";
import type { TopologyAssignment } from "../../../model/topology/assignment.ts";
import { HOSTNAME, isBinding, type TopologyRequest } from "../../../model/topology/request.ts";
import type { Cluster, Fit, Pods } from "../plugin.ts";
import { shortfall, UNKNOWN } from "../room/fit.ts";
import { type PodSetPods, together } from "../room/needs.ts";
import { type Bin, type Nodes, untainted, withRoom, withUses } from "../room/nodes.ts";
import { canPack, podsPerNode } from "../room/packing.ts";
import { plus } from "../room/room.ts";
import { ancestorAt, type BinAt, type Domain, rootOf, usesIn } from "./domains.ts";
import { chooseDomain, firstDepthOf, type Gang, type Group, measure, type Space, spacesAt, spread } from "./pack.ts";
import { whyNoDomain } from "./shortfall.ts";

/** The levels of each Topology, widest first. */
export type Topologies = ReadonlyMap<string, readonly string[]>;

export interface JobPods {
  readonly gangs: readonly Group[];
  /** The pods that are left to the cluster's scheduler. */
  readonly others: readonly Pods[];
  readonly all: readonly Pods[];
}

const UNCONSTRAINED: TopologyRequest = { slices: [] };

/** A pod set with a flavor that has a Topology is a gang. Throws if one asks for a topology and has none, or has two. */
export function gangsIn(all: readonly PodSetPods[], topologies: Topologies | undefined): JobPods {
  const gangs: Group[] = [];
  const others: Pods[] = [];
  for (const pods of all) {
    const { name, topology: request = UNCONSTRAINED } = pods.podSet;
    const { group } = request;
    const peers = group === undefined ? [pods] : all.filter(({ podSet }) => podSet.topology?.group === group);
    const names = new Set(peers.flatMap(({ flavors }) => flavors.flatMap(({ spec }) => spec.topologyName ?? [])));
    if (names.size > 1)
      throw new Error(`Pod set ${name} would have flavors with the Topologies ${[...names].join(" and ")}`);
    const levels = topologies?.get([...names].join());
    if (!levels && isBinding(request))
      throw new Error(
        `Pod set ${name} requires a topology, but none of its flavors has a topologyName. Use another queue`,
      );
    if (pods.count === 0) continue;
    // A job that goes on with fewer pods is still given whole slices.
    const size = request.slices[0]?.size ?? 1;
    if (levels) gangs.push({ name, count: Math.ceil(pods.count / size) * size, need: pods.need, request, levels });
    else others.push(pods);
  }
  const groups = Map.groupBy(gangs, (gang) => gang.request.group ?? gang).values();
  const led = groups.flatMap((members): Group[] => {
    const [leader, workers] = members.toSorted((a, b) => a.count - b.count);
    return leader?.count === 1 && workers ? [{ ...workers, leader }] : members;
  });
  return { gangs: [...led], others: together(others), all: together(all) };
}

/** The pods of one pod set in one leaf. */
export interface Place {
  readonly leaf: Domain;
  readonly count: number;
}

interface Packed {
  readonly chosen: Space;
  readonly places: ReadonlyMap<Gang, readonly Place[]>;
}

const placesIn = (chosen: Space, gang: Gang): Place[] =>
  spread(chosen, gang).map(({ space, pods }) => ({ leaf: space.domain, count: pods }));

/** `binAt` once so many pods are on the leaf's nodes. */
function after(binAt: BinAt, { need }: Gang, places: readonly Place[]): BinAt {
  const changed = new Map<number, Bin>();
  for (const { at, room } of places.flatMap(({ leaf, count }) => usesIn(leaf, binAt, need, count))) {
    const bin = changed.get(at) ?? binAt(at);
    if (bin) changed.set(at, withRoom(bin, plus(bin.room, room, -1)));
  }
  return (at) => changed.get(at) ?? binAt(at);
}

/** The leader sits as near its workers as room allows. If they leave it none, it goes where it displaces the fewest. */
function packWithLeader(root: Space, gang: Gang, leader: Gang, binAt: BinAt): Packed | undefined {
  const hasSeat = (rest: BinAt) => (at: number) => {
    const bin = rest(at);
    return bin !== undefined && podsPerNode(bin, leader.need) > 0;
  };
  const seated = (leaf: Domain) => after(binAt, leader, [{ leaf, count: 1 }]);
  const seats = new Map<Space, { readonly leaf?: Domain; readonly displaced: number }>();
  const seatIn = (space: Space): { readonly leaf?: Domain; readonly displaced: number } =>
    remembered(seats, space, ({ domain, children, pods }) => {
      const none = { displaced: Infinity };
      if (children.length) return children.map(seatIn).reduce((a, b) => (b.displaced < a.displaced ? b : a), none);
      if (!domain.members.some(hasSeat(binAt))) return none;
      return { leaf: domain, displaced: pods - measure(domain, gang, seated(domain)).pods };
    });
  const chosen = chooseDomain(root, gang, (space) => space.pods - seatIn(space).displaced);
  const leastDisplacing = chosen && seatIn(chosen).leaf;
  if (!chosen || !leastDisplacing) return undefined;

  const alone = placesIn(chosen, gang);
  const hasSeatLeft = hasSeat(after(binAt, gang, alone));
  const leaves = spacesAt(chosen, gang.levels.length).map(({ domain }) => domain);
  for (let depth = gang.levels.length; depth >= chosen.domain.path.length; depth--) {
    const near = new Set(alone.map(({ leaf }) => ancestorAt(leaf, depth)));
    const leaf = leaves.find((each) => near.has(ancestorAt(each, depth)) && each.members.some(hasSeatLeft));
    if (leaf)
      return {
        chosen,
        places: new Map([
          [gang, alone],
          [leader, [{ leaf, count: 1 }]],
        ]),
      };
  }
  const workers = placesIn(measure(chosen.domain, gang, seated(leastDisplacing)), gang);
  return {
    chosen,
    places: new Map([
      [gang, workers],
      [leader, [{ leaf: leastDisplacing, count: 1 }]],
    ]),
  };
}

/** Undefined if the domain does not hold it as it asks. */
export function packGroup(within: Domain, group: Group, binAt: BinAt): Packed | undefined {
  const root = measure(within, group, binAt);
  if (group.leader) return packWithLeader(root, group, group.leader, binAt);
  const chosen = chooseDomain(root, group);
  return chosen && { chosen, places: new Map([[group, placesIn(chosen, group)]]) };
}

export function toAssignment({ levels }: Gang, places: readonly Place[]): TopologyAssignment {
  const from = levels.at(-1) === HOSTNAME ? -1 : 0;
  return {
    levels: levels.slice(from),
    domains: places.map(({ leaf, count }) => ({ values: leaf.path.slice(from), count })),
  };
}

/** Where a job's gangs would go on one cluster. */
export interface Arrangement {
  /** By pod set. */
  readonly places: ReadonlyMap<string, TopologyAssignment>;
  /** Zero if each lies in one domain of the level that it names. One more for each wider level, and a fraction for each further domain. */
  readonly scatter: number;
  /** How many more such pods the chosen domains would hold. */
  readonly leftOver: number;
}

/** Gangs are placed in order, each seeing those before. Gives the reason if one is not. */
function arrange(
  cluster: string | undefined,
  nodes: Nodes,
  room: readonly Bin[],
  job: JobPods,
): Arrangement | (() => string) {
  const places = new Map<string, TopologyAssignment>();
  let [bins, scatter, leftOver] = [room, 0, 0];
  for (const group of job.gangs) {
    const [root, before] = [rootOf(nodes, group.levels), bins];
    const packed = packGroup(root, group, (at) => before[at]);
    if (!packed) return () => whyNoDomain({ cluster, root, bins: before, isEmpty: room === nodes.empty }, group);
    for (const [gang, own] of packed.places) {
      places.set(gang.name, toAssignment(gang, own));
      const current = bins;
      bins = withUses(
        bins,
        own.flatMap(({ leaf, count }) => usesIn(leaf, (at) => current[at], gang.need, count)),
      );
    }
    if (!group.request.required && !group.request.preferred) continue;
    const depth = firstDepthOf(group);
    const used = new Set(packed.places.get(group)?.map(({ leaf }) => ancestorAt(leaf, depth)));
    scatter += depth - packed.chosen.domain.path.length + (1 - 1 / used.size);
    leftOver += packed.chosen.pods - group.count;
  }
  const { others } = job;
  if (canPack(bins, others)) return { places, scatter, leftOver };
  return () => `beside the pods that it places by topology, ${shortfall(bins, others) ?? "the others find no room"}`;
}

export interface GangFit {
  readonly fit: Fit;
  readonly arrangement?: Arrangement;
}

const later = (reason: string): GangFit => ({ fit: { kind: "later", reason } });

interface GangSite {
  /** Undefined for the manager. */
  readonly cluster: Cluster | undefined;
  readonly nodes: Nodes | undefined;
  /** Berth is told that nodes come on demand. */
  readonly mayGrow: boolean;
  readonly hasPools: boolean;
}

/**
 * Nobody can say where a node will be before it is there. So where nodes are unknown or still to come, a job that
 * requires nothing is placed as if it had no topology, for which this gives undefined, and any other waits.
 */
export function gangFit(
  { cluster, nodes, mayGrow, hasPools }: GangSite,
  free: readonly Bin[],
  job: JobPods,
): GangFit | undefined {
  const { name, worker, runsKueue } = cluster ?? {};
  const mayGoUnplaced = runsKueue || !job.gangs.some(({ request }) => isBinding(request));
  if (!nodes?.seen) {
    const isUnreadable = worker && holds(worker, "Surveyed") && !worker.status?.nodeShapes;
    if (runsKueue || (mayGoUnplaced && (mayGrow || isUnreadable))) return undefined;
    return later(isUnreadable ? "Berth may not read its nodes and pods" : "its nodes have not been read yet");
  }
  const now = arrange(name, nodes, free, job);
  if (typeof now !== "function") return { fit: { kind: "now" }, arrangement: now };
  if ((mayGrow || hasPools) && mayGoUnplaced) return undefined;
  if (mayGrow) return later(now());
  const ever = arrange(name, nodes, nodes.empty, job);
  if (typeof ever !== "function") return later(now());
  // A worker's own Kueue adds the tolerations of its own flavors, which Berth does not see.
  const mayTolerate = runsKueue && typeof arrange(name, nodes, nodes.empty.map(untainted), job) !== "function";
  return { fit: mayTolerate ? UNKNOWN : { kind: "never", reason: ever() } };
}
