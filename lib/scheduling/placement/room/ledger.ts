import type { ResourceFlavor } from "../../../model/api/kueue.ts";
import { remembered } from "../../../model/memo.ts";
import type { Holder } from "../../admission/model.ts";
import type { Fit, Occupancy, Pods } from "../plugin.ts";
import { fitOf, UNKNOWN } from "./fit.ts";
import { addPods, podsOf, type Tally } from "./needs.ts";
import { type Bin, type Nodes, nodesOf, totalRoom } from "./nodes.ts";
import { withPods } from "./packing.ts";

/** What is reserved on one cluster. A part is undefined until it is worked out. */
interface Account {
  readonly holders: readonly Holder[];
  /** The jobs placed in this pass. */
  readonly added: { readonly queue: string; readonly pods: readonly Pods[] }[];
  byQueue: Map<string, number> | undefined;
  heldPods: Tally | undefined;
  free: readonly Bin[] | undefined;
  nodes: Nodes | undefined;
  /** The last answer, and the view that asked for it. Several plugins ask for each job. */
  fit: Fit;
  fitFor: Occupancy | undefined;
}

const lastPackings = new WeakMap<Nodes, { tally: Tally; free: readonly Bin[] }>();

const isSameTally = (a: Tally, b: Tally): boolean =>
  a.size === b.size && a.entries().every(([key, { count }]) => b.get(key)?.count === count);

/** Most clusters hold the same pods as in the last pass. */
function packed(nodes: Nodes, tally: Tally): readonly Bin[] {
  const last = lastPackings.get(nodes);
  if (last && isSameTally(last.tally, tally)) return last.free;
  const free = withPods(nodes.free, [...tally.values()]);
  lastPackings.set(nodes, { tally, free });
  return free;
}

function countByQueue({ holders, added }: Account): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { queue } of [...holders, ...added]) counts.set(queue, (counts.get(queue) ?? 0) + 1);
  return counts;
}

/** Berth's reservations on every cluster, for one pass. */
export class Ledger {
  readonly #holders: readonly Holder[];
  readonly #flavors: ReadonlyMap<string, ResourceFlavor>;
  readonly #accounts = new Map<string, Account>();
  #byCluster: Map<string | undefined, Holder[]> | undefined;

  constructor(holders: readonly Holder[], flavors: ReadonlyMap<string, ResourceFlavor>) {
    this.#holders = holders;
    this.#flavors = flavors;
  }

  occupy(cluster: string, queue: string, pods: readonly Pods[]): void {
    const account = this.#account(cluster);
    account.added.push({ queue, pods });
    account.byQueue?.set(queue, (account.byQueue.get(queue) ?? 0) + 1);
    account.free &&= withPods(account.free, pods);
  }

  /** The view of one job, to which the room of `freed` is free. It is stale after the next `occupy`. */
  occupancy(pods: readonly Pods[], freed: readonly Holder[]): Occupancy {
    const freedOn = Map.groupBy(freed, ({ cluster }) => cluster);
    const view: Occupancy = {
      jobsOn: ({ name }, queue) => {
        const account = this.#account(name);
        const leaving = freedOn.get(name);
        if (queue === undefined) return account.holders.length + account.added.length - (leaving?.length ?? 0);
        account.byQueue ??= countByQueue(account);
        return (account.byQueue.get(queue) ?? 0) - (leaving?.filter((each) => each.queue === queue).length ?? 0);
      },
      freeOn: (cluster) => {
        const nodes = nodesOf(cluster);
        return nodes && totalRoom(this.#free(this.#account(cluster.name), nodes, freedOn.get(cluster.name)));
      },
      fitOn: (cluster) => {
        const account = this.#account(cluster.name);
        if (account.fitFor === view) return account.fit;
        account.nodes ??= nodesOf(cluster);
        const { nodes } = account;
        account.fit = nodes
          ? fitOf(cluster, nodes.empty, this.#free(account, nodes, freedOn.get(cluster.name)), pods)
          : UNKNOWN;
        account.fitFor = view;
        return account.fit;
      },
    };
    return view;
  }

  #account(cluster: string): Account {
    return remembered(this.#accounts, cluster, this.#open);
  }

  readonly #open = (cluster: string): Account => {
    this.#byCluster ??= Map.groupBy(this.#holders, (holder) => holder.cluster);
    return {
      holders: this.#byCluster.get(cluster) ?? [],
      added: [],
      byQueue: undefined,
      heldPods: undefined,
      free: undefined,
      nodes: undefined,
      fit: UNKNOWN,
      fitFor: undefined,
    };
  };

  #tally(holders: readonly Holder[], start: Tally, sign: 1 | -1): Tally {
    for (const { podSets, assignment } of holders) addPods(start, podsOf(podSets, assignment, this.#flavors), sign);
    return start;
  }

  #free(account: Account, nodes: Nodes, freed: readonly Holder[] | undefined): readonly Bin[] {
    if (!freed && account.free) return account.free;
    account.heldPods ??= this.#tally(account.holders, new Map(), 1);
    const afterHolders = freed
      ? withPods(nodes.free, [...this.#tally(freed, new Map(account.heldPods), -1).values()])
      : packed(nodes, account.heldPods);
    const free = account.added.reduce((bins, { pods }) => withPods(bins, pods), afterHolders);
    if (!freed) account.free = free;
    return free;
  }
}
