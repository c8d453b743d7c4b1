import { remembered } from "../../../model/memo.ts";
import type { Holder, OccupiedDomain } from "../../admission/model.ts";
import type { Account } from "../room/account.ts";
import { type Bin, type Use, withRoom } from "../room/nodes.ts";
import { amountAt, asksOf, plus } from "../room/room.ts";
import { domainsAt, rootOf } from "./domains.ts";
import { packGroup } from "./gangs.ts";
import { firstDepthOf, type Group } from "./pack.ts";

/** The domains of the level that the gang requires which would hold it if Berth's jobs left them. */
export function occupiedDomains(account: Account, group: Group): OccupiedDomain[] {
  const { nodes } = account;
  if (!nodes?.seen) return [];
  const free = account.supply().bins;
  const domains = domainsAt(rootOf(nodes, group.levels), firstDepthOf(group));
  const holders = domains.map(() => new Map<Holder, Use[]>());
  const holdersAt = new Map(domains.flatMap(({ members }, index) => members.map((at) => [at, holders[index]])));
  for (const holder of account.holders) {
    for (const use of account.usesOf(holder)) {
      const there = holdersAt.get(use.at);
      if (there) remembered(there, holder, () => []).push(use);
    }
  }
  const slot = asksOf(group.need)[0]?.slot ?? 0;
  return domains.flatMap((domain, index) => {
    const usesThere = holders[index] ?? new Map<Holder, Use[]>();
    function hasRoom(freed: Iterable<Holder>): boolean {
      const changed = new Map<number, Bin>();
      for (const holder of freed) {
        for (const { at, room } of usesThere.get(holder) ?? []) {
          const bin = changed.get(at) ?? free[at];
          if (bin) changed.set(at, withRoom(bin, plus(bin.room, room, 1)));
        }
      }
      return packGroup(domain, group, (at) => changed.get(at) ?? free[at]) !== undefined;
    }
    if (!hasRoom(usesThere.keys())) return [];
    const sizes = usesThere
      .entries()
      .map(([holder, uses]): [Holder, number] => [
        holder,
        uses.reduce((sum, { room }) => sum + amountAt(room, slot), 0),
      ]);
    return { sizes: new Map(sizes), hasRoom };
  });
}
