import { namesHosts, type TopologyAssignment } from "../../../model/topology/assignment.ts";
import type { Assignment, Holder } from "../../admission/model.ts";
import type { Account } from "../room/account.ts";
import { withUses } from "../room/nodes.ts";
import { ancestorAt, type Domain, domainsAt, rootOf, usesIn } from "./domains.ts";
import { type JobPods, type Place, packGroup, toAssignment } from "./gangs.ts";
import { depthOf, type Gang } from "./pack.ts";

type Entry = TopologyAssignment["domains"][number];

/** The domains in which the pods of a failed host may go again, nearest first, and the slices that they must keep. */
function optionsFor(
  gang: Gang,
  hostByRank: readonly (Domain | undefined)[],
  from: number,
  count: number,
  peers: readonly Domain[],
) {
  const survivorIn = (size: number) =>
    hostByRank.slice(from - (from % size), Math.ceil((from + count) / size) * size).find((host) => host);
  const { required, slices } = gang.request;
  // The narrowest slice that still has a pod elsewhere decides where they have to stay.
  const broken = slices.findLast(({ size }) => survivorIn(size));
  const neighbour = broken
    ? survivorIn(broken.size)
    : (hostByRank[from - 1] ?? survivorIn(hostByRank.length) ?? peers[0]);
  const level = broken?.level ?? (neighbour && required);
  const whole = slices.slice(broken ? slices.indexOf(broken) + 1 : 0);
  const [widest, narrowest] = [
    level ? depthOf(gang, level) : 0,
    whole[0] ? depthOf(gang, whole[0].level) : gang.levels.length,
  ];
  const depths = Array.from({ length: narrowest - widest + 1 }, (_, at) => narrowest - at);
  const request = { slices: whole, required: neighbour ? undefined : required };
  return { request, domains: neighbour && depths.map((depth) => ancestorAt(neighbour, depth)) };
}

export interface Replacement {
  /** With every other pod where it was, at the same rank. */
  readonly assignment: Assignment;
  /** Only the new places. */
  readonly added: Assignment;
}

/** Places again the pods of failed hosts, without preemption. Undefined if some of them find no place. */
export function replaceHosts(
  account: Account,
  holder: Holder,
  job: JobPods,
  failed: ReadonlySet<string>,
): Replacement | undefined {
  const { nodes } = account;
  if (!nodes?.seen) return undefined;
  const gangs = job.gangs.flatMap((group) => (group.leader ? [group, group.leader] : group));
  const assignment = [...holder.assignment];
  const added: Assignment[number][] = [];
  const hostOf = ({ values }: Entry) => values.at(-1) ?? "";
  let bins = account.supply().bins;

  for (const gang of gangs) {
    const index = assignment.findIndex(({ name }) => name === gang.name);
    const assigned = assignment[index];
    if (!assigned?.topology || !namesHosts(assigned.topology)) continue;
    const root = rootOf(nodes, gang.levels);
    const leaves = domainsAt(root, gang.levels.length);
    const healthy = new Map(
      leaves.flatMap((leaf) => (failed.has(leaf.path.at(-1) ?? "") ? [] : [[leaf.path.at(-1), leaf]])),
    );
    const usable = new Set(healthy.values().flatMap(({ members }) => members));
    const isPeer = (name: string) =>
      gang.request.group !== undefined &&
      gangs.some((each) => each.name === name && each.request.group === gang.request.group);
    const peers = assignment
      .flatMap(({ name, topology }) => (isPeer(name) && topology?.domains) || [])
      .flatMap((entry) => healthy.get(hostOf(entry)) ?? []);
    const hostByRank = assigned.topology.domains.flatMap((entry) =>
      Array.from({ length: entry.count }, () => healthy.get(hostOf(entry))),
    );
    const domains: Entry[] = [];
    let from = 0;
    for (const entry of assigned.topology.domains) {
      const { count } = entry;
      if (failed.has(hostOf(entry))) {
        const { request, domains: near = [root] } = optionsFor(gang, hostByRank, from, count, peers);
        const [part, before] = [{ ...gang, count, request }, bins];
        const binAt = (at: number) => (usable.has(at) ? before[at] : undefined);
        const isWhole = count % (request.slices[0]?.size ?? 1) === 0;
        const found = near.values().map((domain) => packGroup(domain, part, binAt)?.places.get(part));
        const places: readonly Place[] | undefined = isWhole ? found.find((each) => each) : undefined;
        if (!places) return undefined;
        bins = withUses(
          bins,
          places.flatMap(({ leaf, count }) => usesIn(leaf, binAt, gang.need, count)),
        );
        hostByRank.splice(
          from,
          count,
          ...places.flatMap(({ leaf, count }) => Array.from({ length: count }, () => leaf)),
        );
        const topology = toAssignment(gang, places);
        domains.push(...topology.domains);
        added.push({ ...assigned, topology });
      } else domains.push(entry);
      from += count;
    }
    assignment[index] = { ...assigned, topology: { ...assigned.topology, domains } };
  }
  return { assignment, added };
}
