import type { WorkerClusterStatus } from "../../../model/api/berth.ts";
import type { KubeObject } from "../../../model/api/meta.ts";
import { MANAGER } from "../../../model/api/names.ts";
import type { Requirement } from "../../../model/api/selector.ts";
import { remembered } from "../../../model/memo.ts";
import { namesHosts } from "../../../model/topology/assignment.ts";
import { exclusionsFor } from "../../../model/workload/exclusions.ts";
import type { Holder } from "../../admission/model.ts";
import type { Pods } from "../plugin.ts";
import { anyOffering, type Growth, grow, growthOf } from "../pools/growth.ts";
import { usesOfPlaces } from "../topology/domains.ts";
import { addPods, type Demand, type Flavors, podSetsOn, type Site, type Tally } from "./needs.ts";
import { type Bin, type Nodes, type Use, withUses } from "./nodes.ts";
import { packWhatFits, withPods } from "./packing.ts";
import { podsIn } from "./room.ts";

/** The room that one job takes on a cluster. */
interface Footprint {
  /** On the nodes that its reservation names, or where its pods were seen. */
  readonly uses: readonly Use[];
  /** Its other pods, which are taken to be wherever they first fit. */
  readonly loose: readonly Pods[];
}

const lastPackings = new WeakMap<readonly Bin[], { tally: Tally; free: readonly Bin[] }>();

const isSameTally = (a: Tally, b: Tally): boolean =>
  a.size === b.size && a.entries().every(([key, { count }]) => b.get(key)?.count === count);

/** Most clusters hold the same pods as in the last pass. */
function packed(bins: readonly Bin[], tally: Tally): readonly Bin[] {
  const last = lastPackings.get(bins);
  if (last && isSameTally(last.tally, tally)) return last.free;
  const free = withPods(bins, [...tally.values()]);
  lastPackings.set(bins, { tally, free });
  return free;
}

/** The room on a cluster's nodes, and what its pools have left if it has any. */
export interface Supply {
  readonly bins: readonly Bin[];
  readonly growth: Growth | undefined;
}

/** Pods that find no room are waiting for new nodes, even if those are short. */
function afterLoose({ bins, growth }: Supply, pods: readonly Pods[]): Supply {
  if (!growth) return { bins: withPods(bins, pods), growth };
  const onNodes = packWhatFits(bins, pods);
  const launched = grow(growth, onNodes.left);
  const hoped = grow(launched.growth, launched.left, anyOffering);
  return { bins: withPods(onNodes.bins, hoped.left), growth: hoped.growth };
}

interface Setting {
  readonly flavors: Flavors;
  readonly queues?: ReadonlyMap<string, KubeObject> | undefined;
  readonly status: WorkerClusterStatus | undefined;
  readonly nowMs: number;
  readNodes(): Nodes | undefined;
}

const NO_SIZES = { known: [], isComplete: false };

/** What is reserved on one cluster during one pass. Each part is worked out when it is first needed. */
export class Account implements Site {
  readonly name: string;
  readonly holders: readonly Holder[];
  readonly #setting: Setting;
  /** The jobs placed in this pass. */
  readonly #added: Demand[] = [];
  readonly #footprints = new Map<Demand, Footprint>();
  #nodes: Nodes | null | undefined;
  #idle: Growth | undefined;
  #byQueue: Map<string, number> | undefined;
  #held: { readonly bins: readonly Bin[]; readonly loose: Tally } | undefined;
  #supply: Supply | undefined;

  constructor(name: string, holders: readonly Holder[], setting: Setting) {
    this.name = name;
    this.holders = holders;
    this.#setting = setting;
  }

  get nodes(): Nodes | undefined {
    if (this.#nodes === undefined) this.#nodes = this.#setting.readNodes() ?? null;
    return this.#nodes ?? undefined;
  }

  /** Its pools before Berth's jobs have taken from them. Undefined if it has none, or its nodes are not known. */
  get idleGrowth(): Growth | undefined {
    const { status: { pools, shortages = [] } = {}, nowMs } = this.#setting;
    if (!pools?.length || !this.nodes) return undefined;
    this.#idle ??= growthOf(pools, this.nodes.sizes ?? NO_SIZES, shortages, nowMs);
    return this.#idle;
  }

  exclusionsFor({ workload, queue }: Demand): readonly Requirement[] {
    const { status, queues, nowMs } = this.#setting;
    return this.name === MANAGER ? [] : exclusionsFor(workload, queues?.get(queue), status?.pools ?? [], nowMs);
  }

  /** Of all queues, or of the one named. */
  jobs(queue: string | undefined): number {
    if (queue === undefined) return this.holders.length + this.#added.length;
    this.#byQueue ??= new Map(
      Map.groupBy([...this.holders, ...this.#added], (each) => each.queue)
        .entries()
        .map(([name, jobs]) => [name, jobs.length]),
    );
    return this.#byQueue.get(queue) ?? 0;
  }

  occupy(job: Demand): void {
    this.#added.push(job);
    this.#byQueue?.set(job.queue, (this.#byQueue.get(job.queue) ?? 0) + 1);
    this.#supply &&= this.#after(this.#supply, job);
  }

  /** Where the holder is known to be. */
  usesOf(holder: Holder): readonly Use[] {
    this.#afterHolders();
    return this.#footprints.get(holder)?.uses ?? [];
  }

  /** The room that is left, with that of `freed` given back. */
  supply(freed: readonly Holder[] = []): Supply {
    if (!freed.length && this.#supply) return this.#supply;
    const held = this.#afterHolders();
    const footprints = freed.flatMap((holder) => this.#footprints.get(holder) ?? []);
    const given = withUses(
      held.bins,
      footprints.flatMap(({ uses }) => uses),
      1,
    );
    const loose = addPods(
      new Map(held.loose),
      footprints.flatMap(({ loose }) => loose),
      -1,
    );
    const growth = this.idleGrowth;
    const left =
      growth || freed.length
        ? afterLoose({ bins: given, growth }, [...loose.values()])
        : { bins: packed(given, loose), growth };
    const supply = this.#added.reduce((before, job) => this.#after(before, job), left);
    if (!freed.length) this.#supply = supply;
    return supply;
  }

  #after({ bins, growth }: Supply, job: Demand): Supply {
    const { uses, loose } = remembered(this.#footprints, job, () => this.#footprint(job, bins));
    return afterLoose({ bins: withUses(bins, uses), growth }, loose);
  }

  /** `seen` counts only while it has as many pods as the job, since they may have ended or not all been made. */
  #footprint(job: Demand, bins: readonly Bin[], seen: readonly Use[] = []): Footprint {
    const { nodes } = this;
    const podSets = podSetsOn(job, this.#setting.flavors, this);
    const loose = podSets.filter(({ assigned, count }) => count > 0 && !(nodes?.seen && assigned.topology));
    const uses = podSets.flatMap(({ assigned: { topology }, need }) =>
      nodes?.seen && topology ? usesOfPlaces(nodes, bins, topology, need) : [],
    );
    const seenPods = seen.reduce((sum, { room }) => sum + podsIn(room), 0);
    const isAllSeen = !uses.length && seenPods === loose.reduce((sum, { count }) => sum + count, 0);
    return isAllSeen ? { uses: seen, loose: [] } : { uses, loose };
  }

  #afterHolders() {
    if (this.#held) return this.#held;
    const { free = [], seen } = this.nodes ?? {};
    const loose: Tally = new Map();
    const later: Use[] = [];
    let bins = free;
    for (const holder of this.holders) {
      const footprint = this.#footprint(holder, bins, seen?.get(holder.uid));
      this.#footprints.set(holder, footprint);
      addPods(loose, footprint.loose);
      // Only a place that is wider than one node is shared out by what its nodes have left.
      if (holder.assignment.some(({ topology }) => topology && !namesHosts(topology)))
        bins = withUses(bins, footprint.uses);
      else later.push(...footprint.uses);
    }
    this.#held = { bins: withUses(bins, later), loose };
    return this.#held;
  }
}
