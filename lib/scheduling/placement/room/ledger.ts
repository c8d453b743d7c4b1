import type { NodeSlice } from "../../../model/api/berth.ts";
import type { KubeObject } from "../../../model/api/meta.ts";
import { MANAGER } from "../../../model/api/names.ts";
import { remembered } from "../../../model/memo.ts";
import { clusterOf, type Holder } from "../../admission/model.ts";
import type { Cluster, Fit, Occupancy, Pods } from "../plugin.ts";
import { mayTolerate, type PoolFit, poolFit, withPools } from "../pools/fit.ts";
import { type GangFit, gangFit, gangsIn, type JobPods, type Topologies } from "../topology/gangs.ts";
import { Account, type Supply } from "./account.ts";
import { fitOf, lackOfRoom, UNKNOWN } from "./fit.ts";
import { type Demand, type Flavors, podSetsOn, variesBySite } from "./needs.ts";
import { namedNodesIn, summaryOf, totalRoom } from "./nodes.ts";

export interface LedgerInput {
  readonly holders: readonly Holder[];
  readonly nowMs: number;
  readonly flavors: Flavors;
  readonly queues?: ReadonlyMap<string, KubeObject> | undefined;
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
    const { holders, nodeSlices, clusterNamed } = this.#input;
    this.#byCluster ??= Map.groupBy(holders, clusterOf);
    const cluster = clusterNamed(name);
    const readNodes = () => namedNodesIn(nodeSlices?.get(name)) ?? (cluster && summaryOf(cluster));
    const setting = { ...this.#input, status: cluster?.worker?.status, readNodes };
    return new Account(name, this.#byCluster.get(name) ?? [], setting);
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
  /** Whether one of the clusters that were asked about would take it but for a shortage. */
  hasMetShortage = false;
  /** By the name of each cluster whose pools were asked about. */
  readonly poolFits = new Map<string, PoolFit>();
  readonly #ledger: Ledger;
  readonly #isProvisioned: boolean;
  readonly #freedOn: ReadonlyMap<string, readonly Holder[]>;
  readonly #podsOn: (account: Account) => JobPods;
  // Several plugins ask about each cluster.
  readonly #fits = new Map<string, Fit>();
  readonly #gangFits = new Map<string, GangFit | null>();

  /** Throws if the job's flavors give it no usable topology. `isProvisioned`: its nodes are asked for before it starts. */
  constructor(ledger: Ledger, job: Demand, freed: readonly Holder[], isProvisioned = false) {
    const usual = ledger.podsOf(job);
    this.pods = usual.all;
    this.hasTopology = usual.gangs.length > 0;
    this.#ledger = ledger;
    this.#isProvisioned = isProvisioned;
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
    return account.nodes?.empty.length ? totalRoom(this.#supplyOf(account).bins) : undefined;
  };

  readonly fitOn: Occupancy["fitOn"] = (cluster) =>
    remembered(this.#fits, cluster.name, () => this.gangFitOn(cluster)?.fit ?? this.#plainFitOn(cluster));

  #plainFitOn(cluster: Cluster): Fit {
    const account = this.#ledger.account(cluster.name);
    const { nodes, idleGrowth } = account;
    if (!nodes || (!nodes.empty.length && !idleGrowth)) return UNKNOWN;
    const { bins, growth } = this.#supplyOf(account);
    const pods = this.#podsOn(account).all;
    const mayGrow = this.#isToldToGrow(cluster);
    const onNodes = nodes.empty.length
      ? fitOf({ runsKueue: cluster.runsKueue, mayGrow }, nodes.empty, bins, pods)
      : undefined;
    if (onNodes?.kind === "now" || !growth || !idleGrowth) return onNodes ?? UNKNOWN;
    const inPools = poolFit(growth, idleGrowth, nodes.empty, bins, pods);
    this.poolFits.set(cluster.name, inPools);
    this.hasMetShortage ||= inPools.kind === "short";
    if (mayGrow && inPools.kind !== "short") return UNKNOWN;
    // A worker's own Kueue may preempt, and adds the tolerations of its own flavors.
    if (cluster.runsKueue && inPools.kind === "later") return { kind: "later" };
    if (cluster.runsKueue && inPools.kind === "never" && mayTolerate(idleGrowth, pods)) return UNKNOWN;
    return withPools(onNodes, inPools, () => lackOfRoom(pods));
  }

  #isToldToGrow(cluster: Cluster | undefined): boolean {
    return this.#isProvisioned || cluster?.worker?.spec.autoscaled === true;
  }

  /** `cluster` is undefined for the manager. Gives undefined where the job is not placed by topology. */
  gangFitOn(cluster: Cluster | undefined): GangFit | undefined {
    if (!this.hasTopology) return undefined;
    const fit = remembered(this.#gangFits, cluster?.name ?? MANAGER, (name) => {
      const account = this.#ledger.account(name);
      const site = {
        cluster,
        nodes: account.nodes,
        mayGrow: this.#isToldToGrow(cluster),
        hasPools: Boolean(account.idleGrowth),
      };
      return gangFit(site, this.#supplyOf(account).bins, this.#podsOn(account)) ?? null;
    });
    return fit ?? undefined;
  }

  #supplyOf(account: Account): Supply {
    return account.supply(this.#freedOn.get(account.name));
  }
}
