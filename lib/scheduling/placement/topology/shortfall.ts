import { HOSTNAME } from "../../../model/topology/request.ts";
import { showAmount, whyNoNode } from "../room/fit.ts";
import { admits, type Bin } from "../room/nodes.ts";
import { capacityFor } from "../room/packing.ts";
import { asksOf, spareAt } from "../room/room.ts";
import type { Domain } from "./domains.ts";
import { firstDepthOf, type Group, measure, spacesAt, usablePods } from "./pack.ts";

/** What people call a domain of this level: `rack` for example.com/rack. */
export const levelName = (level: string): string => (level === HOSTNAME ? "node" : level.slice(level.indexOf("/") + 1));

interface Setting {
  /** Undefined for the manager. */
  readonly cluster: string | undefined;
  readonly root: Domain;
  readonly bins: readonly Bin[];
  /** The bins are the nodes' whole size, not what is free. */
  readonly isEmpty: boolean;
}

/** Why the gang does not fit, in numbers: what it needs, and the domain that comes closest. */
export function whyNoDomain({ cluster, root, bins, isEmpty }: Setting, gang: Group): string {
  const { need, count, request, levels, leader } = gang;
  const binsIn = ({ members }: Domain) => members.flatMap((at) => bins[at] ?? []);
  if (!root.members.length) return `no node has all the topology labels ${levels.join(", ")}`;
  for (const each of isEmpty ? [gang, leader ?? gang] : [])
    if (capacityFor(binsIn(root), each.need, 1) === 0) return whyNoNode(binsIn(root), each.need);

  const asks = asksOf(need);
  const { resource, slot, amount } = asks.find((ask) => /gpu$/.test(ask.resource)) ??
    asks[0] ?? { resource: "pods", slot: 0, amount: 1 };
  const spaces = spacesAt(
    measure(root, gang, (at) => bins[at]),
    request.required ? firstDepthOf(gang) : 0,
  );
  const [best] = spaces
    .map((space) => {
      const usable = binsIn(space.domain).filter((bin) => admits(bin, need));
      const spare = usable.reduce((sum, { room }) => sum + spareAt(room, slot), 0);
      return { path: space.domain.path, pods: usablePods(space, gang), spare, nodes: usable.length };
    })
    .sort((a, b) => b.pods - a.pods || b.spare - a.spare || b.nodes - a.nodes);
  if (!best) return "it has no nodes";

  const wanted = [
    `needs ${showAmount(resource, count * amount)} ${/gpu$/.test(resource) ? (count * amount === 1 ? "GPU" : "GPUs") : resource}`,
    request.required ? ` in one ${levelName(request.required)}` : "",
    ...request.slices.map(({ level, size }) => `, each ${size} pods in one ${levelName(level)}`),
    leader ? `, beside its leader ${leader.name}` : "",
  ].join("");
  const name = [cluster ?? [], request.required === HOSTNAME ? best.path.slice(-1) : best.path].flat().join("/");
  const has = `${showAmount(resource, best.spare)}${isEmpty ? " in all" : " free"}`;
  const found = request.required
    ? `the ${isEmpty ? "largest" : "best"} is ${name}, with ${has}`
    : `its nodes have ${has}`;
  if (best.spare < count * amount) return `${wanted}; ${found}`;
  return `${wanted}; ${found}, but ${best.pods < count ? `room for only ${best.pods} of its ${count} pods` : "no room for the leader too"}`;
}
