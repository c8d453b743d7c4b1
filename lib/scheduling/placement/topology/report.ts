import type { Resources } from "../plugin.ts";
import type { Account } from "../room/account.ts";
import { totalRoom } from "../room/nodes.ts";
import { type Domain, rootOf } from "./domains.ts";

/** One block, rack or node as placement sees it. The root, with an empty path, is all nodes that have every level. */
export interface DomainReport {
  readonly path: readonly string[];
  readonly nodes: number;
  readonly allocatable: Resources;
  /** After other people's pods and Berth's reservations. A node that takes no pods has none. */
  readonly free: Resources;
  /** The UIDs of the Workloads that are known to have pods there. */
  readonly workloads: readonly string[];
  /** Worked out when it is called. */
  children(): DomainReport[];
}

/** Undefined if the cluster's nodes are not known by name. */
export function reportDomains(account: Account, levels: readonly string[]): DomainReport | undefined {
  const { nodes } = account;
  if (!nodes?.seen) return undefined;
  const free = account.supply().bins;
  const uses = account.holders.flatMap((holder) => account.usesOf(holder).map(({ at }) => ({ at, uid: holder.uid })));
  const usesAt = Map.groupBy(uses, ({ at }) => at);
  const report = ({ path, members, children }: Domain): DomainReport => ({
    path,
    nodes: members.length,
    allocatable: totalRoom(members.flatMap((at) => nodes.empty[at] ?? [])),
    free: totalRoom(members.flatMap((at) => free[at] ?? [])),
    workloads: [...new Set(members.flatMap((at) => usesAt.get(at) ?? []).map(({ uid }) => uid))],
    children: () => children.map(report),
  });
  return report(rootOf(nodes, levels));
}
