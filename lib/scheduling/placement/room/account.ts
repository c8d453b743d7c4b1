import { remembered } from "../../../model/memo.ts";
import { namesHosts } from "../../../model/topology/assignment.ts";
import type { Holder } from "../../admission/model.ts";
import type { Pods } from "../plugin.ts";
import { usesOfPlaces } from "../topology/domains.ts";
import { addPods, type Demand, type Flavors, podSetsOn, type Site, type Tally } from "./needs.ts";
import { type Bin, type Nodes, type Use, withUses } from "./nodes.ts";
import { withPods } from "./packing.ts";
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

/** What is reserved on one cluster during one pass. Each part is worked out when it is first needed. */
export class Account implements Site {
  readonly name: string;
  readonly holders: readonly Holder[];
  readonly #flavors: Flavors;
  readonly #readNodes: () => Nodes | undefined;
  /** The jobs placed in this pass. */
  readonly #added: (Demand & { readonly queue: string })[] = [];
  readonly #footprints = new Map<Demand, Footprint>();
  #nodes: Nodes | null | undefined;
  #byQueue: Map<string, number> | undefined;
  #held: { readonly bins: readonly Bin[]; readonly loose: Tally } | undefined;
  #free: readonly Bin[] | undefined;

  constructor(name: string, holders: readonly Holder[], flavors: Flavors, readNodes: () => Nodes | undefined) {
    this.name = name;
    this.holders = holders;
    this.#flavors = flavors;
    this.#readNodes = readNodes;
  }

  get nodes(): Nodes | undefined {
    if (this.#nodes === undefined) this.#nodes = this.#readNodes() ?? null;
    return this.#nodes ?? undefined;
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

  occupy(job: Demand & { readonly queue: string }): void {
    this.#added.push(job);
    this.#byQueue?.set(job.queue, (this.#byQueue.get(job.queue) ?? 0) + 1);
    this.#free &&= this.#after(this.#free, job);
  }

  /** Where the holder is known to be. */
  usesOf(holder: Holder): readonly Use[] {
    this.#afterHolders();
    return this.#footprints.get(holder)?.uses ?? [];
  }

  /** The room that is left, with that of `freed` given back. */
  free(freed: readonly Holder[] = []): readonly Bin[] {
    if (!freed.length && this.#free) return this.#free;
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
    const left = freed.length ? withPods(given, [...loose.values()]) : packed(given, loose);
    const free = this.#added.reduce((bins, job) => this.#after(bins, job), left);
    if (!freed.length) this.#free = free;
    return free;
  }

  #after(bins: readonly Bin[], job: Demand): readonly Bin[] {
    const { uses, loose } = remembered(this.#footprints, job, () => this.#footprint(job, bins));
    return withPods(withUses(bins, uses), loose);
  }

  /** `seen` counts only while it has as many pods as the job, since they may have ended or not all been made. */
  #footprint(job: Demand, bins: readonly Bin[], seen: readonly Use[] = []): Footprint {
    const { nodes } = this;
    const podSets = podSetsOn(job, this.#flavors, this);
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
