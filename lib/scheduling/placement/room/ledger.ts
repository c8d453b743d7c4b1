import type { NodeSlice } from "../../../model/api/berth.ts";
import { MANAGER } from "../../../model/api/names.ts";
import { remembered } from "../../../model/memo.ts";
import { clusterOf, type Holder } from "../../admission/model.ts";
import type { Cluster, Fit, Occupancy, Pods } from "../plugin.ts";
import { type GangFit, gangFit, gangsIn, type JobPods, type Topologies } from "../topology/gangs.ts";
import { Account } from "./account.ts";
import { fitOf, UNKNOWN } from "./fit.ts";
import { type Demand, type Flavors, podSetsOn, variesBySite } from "./needs.ts";
import { type Bin, namedNodesIn, summaryOf, totalRoom } from "./nodes.ts";

export interface LedgerInput {
  readonly holders: readonly Holder[];
  readonly flavors: Flavors;
  readonly topologies?: Topologies | undefined;
  /** By cluster. */
  readonly nodeSlices?: ReadonlyMap<string, readonly NodeSlice[]> | undefined;
  /** Undefined for the manager. */
  clusterNamed(name: string): Cluster | undefined;
}

/** Berth's reservations on every cluster, for one pass. */
export class Ledger {
  readonly #input: LedgerInput;
  readonly #accounts = new Map<string, Account>();
  #byCluster: Map<string, Holder[]> | undefined;

  constructor(input: LedgerInput) {
    this.#input = input;
  }

  account(cluster: string): Account {
    return remembered(this.#accounts, cluster, this.#open);
  }

  readonly #open = (name: string): Account => {
    const { holders, flavors, nodeSlices, clusterNamed } = this.#input;
    this.#byCluster ??= Map.groupBy(holders, clusterOf);
    return new Account(name, this.#byCluster.get(name) ?? [], flavors, () => {
      const cluster = clusterNamed(name);
      return namedNodesIn(nodeSlices?.get(name)) ?? (cluster && summaryOf(cluster));
    });
  };

  /** The job's pods as this cluster would make them. */
  podsOf(job: Demand, account?: Account): JobPods {
    return gangsIn(podSetsOn(job, this.#input.flavors, account), this.#input.topologies);
  }
}

/** The ledger as one job sees it, to which the room of `freed` is free. It is stale after the next `occupy`. */
export class JobView implements Occupancy {
  /** As the job's templates give them. */
  readonly pods: readonly Pods[];
  readonly hasTopology: boolean;
  readonly #ledger: Ledger;
  readonly #freedOn: ReadonlyMap<string, readonly Holder[]>;
  readonly #podsOn: (account: Account) => JobPods;
  // Several plugins ask about each cluster.
  readonly #fits = new Map<string, Fit>();
  readonly #gangFits = new Map<string, GangFit | null>();

  /** Throws if the job's flavors give it no usable topology. */
  constructor(ledger: Ledger, job: Demand, freed: readonly Holder[]) {
    const usual = ledger.podsOf(job);
    this.pods = usual.all;
    this.hasTopology = usual.gangs.length > 0;
    this.#ledger = ledger;
    this.#freedOn = Map.groupBy(freed, clusterOf);
    this.#podsOn = variesBySite(job) ? (account) => ledger.podsOf(job, account) : () => usual;
  }

  // These three are arrow functions because a plugin may take them off the object.
  readonly jobsOn: Occupancy["jobsOn"] = ({ name }, queue) => {
    const leaving = this.#freedOn.get(name)?.filter((each) => queue === undefined || each.queue === queue);
    return this.#ledger.account(name).jobs(queue) - (leaving?.length ?? 0);
  };

  readonly freeOn: Occupancy["freeOn"] = ({ name }) => {
    const account = this.#ledger.account(name);
    return account.nodes?.empty.length ? totalRoom(this.#freeIn(account)) : undefined;
  };

  readonly fitOn: Occupancy["fitOn"] = (cluster) =>
    remembered(this.#fits, cluster.name, (name) => {
      const account = this.#ledger.account(name);
      const { nodes } = account;
      const asGang = this.gangFitOn(cluster)?.fit;
      if (asGang || !nodes?.empty.length) return asGang ?? UNKNOWN;
      return fitOf(cluster, nodes.empty, this.#freeIn(account), this.#podsOn(account).all);
    });

  /** `cluster` is undefined for the manager. Gives undefined where the job is not placed by topology. */
  gangFitOn(cluster: Cluster | undefined): GangFit | undefined {
    if (!this.hasTopology) return undefined;
    const fit = remembered(this.#gangFits, cluster?.name ?? MANAGER, (name) => {
      const account = this.#ledger.account(name);
      return gangFit(cluster, account.nodes, this.#freeIn(account), this.#podsOn(account)) ?? null;
    });
    return fit ?? undefined;
  }

  #freeIn(account: Account): readonly Bin[] {
    return account.free(this.#freedOn.get(account.name));
  }
}
