import { all } from "../../../clients/async.ts";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { workerClusters } from "../../../model/api/berth.ts";
import { clusterQueues, localQueues, multiKueueClusters } from "../../../model/api/kueue.ts";
import { displayName, type ObjectKey, type ResourceType } from "../../../model/api/meta.ts";
import { type Workload, workloads } from "../../../model/api/workload.ts";
import { ownerUidOf } from "../../../model/jobs/job.ts";
import { JOB_KINDS } from "../../../model/jobs/kinds.ts";
import { isIn } from "../../../model/workload/phase.ts";
import { hasPools } from "../../../scheduling/explain/pool-advice.ts";
import { type RackReport, rackReports } from "../../../scheduling/explain/racks.ts";
import { assess, CatalogWithoutNodes } from "../../../scheduling/reports/assessment.ts";
import { type WorkerReport, workerReports } from "../../../scheduling/reports/clusters.ts";
import { type JobReport, jobReports } from "../../../scheduling/reports/jobs.ts";
import type { PoolReport } from "../../../scheduling/reports/pools.ts";
import {
  type LocalQueueReport,
  localQueueReport,
  type QueueReport,
  quotaReports,
} from "../../../scheduling/reports/queues.ts";
import { isOver, type JobState } from "../../../scheduling/reports/states.ts";
import { lastAttempts } from "../../insight/history.ts";
import { withPositions } from "../../insight/jobs.ts";
import { type FleetSource, openFleet } from "../../insight/source.ts";
import { connect } from "../connect.ts";
import type { WatchOptions } from "../options.ts";
import {
  clusterColumns,
  jobColumns,
  type Layout,
  localQueueColumns,
  queueColumns,
  rackColumns,
} from "../output/fleet-tables.ts";
import { isForPrograms, print, printNext } from "../output/format.ts";
import { runColumns } from "../output/history-tables.ts";
import { poolColumns } from "../output/pool-tables.ts";
import { type Column, inset, printable, section, table, warn } from "../output/text.ts";
import { redraw } from "../output/watch.ts";
import { workloadsOfJobs } from "./find-jobs.ts";

interface GetOptions extends WatchOptions {
  readonly allNamespaces?: boolean;
  readonly selector?: string;
  readonly headers: boolean;
  readonly finished?: boolean;
  readonly state?: readonly JobState[];
  readonly queue?: string;
  readonly worker?: string;
  readonly level?: string;
}

/** One kind of thing that `berth get` lists. */
interface Listing<Item extends ObjectKey> {
  /** The objects whose labels `--selector` is about. */
  readonly labelled: readonly ResourceType[];
  items(nowMs: number): Item[] | Promise<Item[]>;
  /** Its names as `kind/name`, in lower case. The first is the one to print. */
  references(item: Item): readonly string[];
  /** Whether the flags let it through. */
  isWanted?(item: Item): boolean;
  columns(layout: Layout): Column<Item>[];
}

const referenceTo = (kind: string, name: string): string => `${kind.toLowerCase()}/${name}`;

/** Only what is said of a job that waits depends on other jobs. */
const standAlone = (named: readonly Workload[] | undefined): named is readonly Workload[] =>
  named?.every((each) => !isIn(each, "Pending", "Blocked")) ?? false;

/** `named` are the only Workloads to report, where they are known. */
function jobListing(
  source: FleetSource,
  namespace: string | undefined,
  options: GetOptions,
  named?: readonly Workload[],
): Listing<JobReport> {
  const { state, queue, worker, finished } = options;
  return {
    labelled: [workloads, ...JOB_KINDS.map((kind) => ({ ...kind, namespaced: true }))],
    async items(nowMs) {
      const past = await source.past();
      const { catalog } = source;
      const all = standAlone(named) ? named : source.workloads;
      const asListed = (workload: Workload) =>
        all.find(({ metadata }) => metadata.uid === workload.metadata.uid) ?? workload;
      const own = named?.map(asListed) ?? all.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
      return withPositions(source, jobReports(own, catalog && assess(catalog, all, nowMs, past)));
    },
    references: (job) => [referenceTo(job.kind, job.name), referenceTo(workloads.kind, job.workload)],
    isWanted: (job) =>
      (state ? state.includes(job.state) : finished || !isOver(job.state)) &&
      (!queue || job.queue === queue || job.clusterQueue === queue) &&
      (!worker || job.cluster === worker),
    columns: jobColumns,
  };
}

function assessed({ catalog, workloads: all }: FleetSource, nowMs: number) {
  if (!catalog) throw new Error("That takes the right to list queues, clusters and Workloads across the manager.");
  return assess(catalog, all, nowMs);
}

const queueListing = (source: FleetSource, namespace: string | undefined): Listing<QueueReport> => ({
  labelled: [clusterQueues],
  items: (nowMs) => quotaReports(assessed(source, nowMs)).queues,
  references: ({ name }) => [referenceTo(clusterQueues.kind, name)],
  isWanted: (queue) => !namespace || queue.localQueues.some((each) => each.startsWith(`${namespace}/`)),
  columns: queueColumns,
});

/** For a user who may not read ClusterQueues. */
const localQueueListing = (source: FleetSource): Listing<LocalQueueReport> => ({
  labelled: [localQueues],
  items: () => source.localQueues.map(localQueueReport).sort((a, b) => displayName(a).localeCompare(displayName(b))),
  references: ({ name }) => [referenceTo(localQueues.kind, name)],
  columns: localQueueColumns,
});

const clusterListing = (source: FleetSource): Listing<WorkerReport> => ({
  labelled: [multiKueueClusters, workerClusters],
  items: (nowMs) => workerReports(assessed(source, nowMs)),
  references: ({ name }) => [referenceTo(workerClusters.kind, name), referenceTo(multiKueueClusters.kind, name)],
  columns: (layout) => clusterColumns(layout, source.catalog && hasPools(source.catalog)),
});

const poolListing = (source: FleetSource, { worker }: GetOptions): Listing<PoolReport> => ({
  labelled: [multiKueueClusters, workerClusters],
  items: (nowMs) => workerReports(assessed(source, nowMs)).flatMap(({ pools }) => pools),
  references: ({ cluster, name }) => [
    referenceTo("pool", `${cluster}/${name}`),
    ...[workerClusters, multiKueueClusters].map(({ kind }) => referenceTo(kind, cluster)),
  ],
  isWanted: ({ cluster }) => !worker || cluster === worker,
  columns: poolColumns,
});

const rackListing = (source: FleetSource, { level, worker }: GetOptions): Listing<RackReport> => ({
  labelled: [multiKueueClusters, workerClusters],
  items: () => (source.catalog ? rackReports(source.catalog, source.workloads, level) : []),
  references: ({ cluster, topology, name }) => [
    referenceTo("rack", [cluster ?? [], topology, name].flat().join("/")),
    ...(cluster ? [workerClusters, multiKueueClusters].map(({ kind }) => referenceTo(kind, cluster)) : []),
  ],
  isWanted: ({ cluster }) => !worker || cluster === worker,
  columns: rackColumns,
});

/** Says why there can be no rack to list, which an empty list would hide. */
function requireTopology({ catalog }: FleetSource, level: string | undefined): void {
  if (!catalog || catalog instanceof CatalogWithoutNodes)
    throw new Error("That takes the right to list NodeSlices, queues, clusters and Workloads across the manager.");
  const levels = new Set([...catalog.topologies.values()].flat());
  if (!levels.size) warn("The manager has no Topology, which is what names the node labels of a rack.");
  else if (level && !levels.has(level))
    throw new Error(`No Topology has the level ${level}. Choose from ${[...levels].join(", ")}.`);
}

interface Query {
  readonly client: KubeClient;
  readonly source: FleetSource;
  readonly plural: string;
  readonly namespace: string | undefined;
  readonly names: readonly string[];
  readonly options: GetOptions;
}

const keyOf = (namespace: string | undefined, reference: string) => displayName({ namespace, name: reference });

/** The API server matches the labels, so a selector means just what it does to kubectl. */
async function selected<Item extends ObjectKey>({ labelled }: Listing<Item>, { client, namespace, options }: Query) {
  if (!options.selector) return undefined;
  const found = await all(
    labelled.map(async (type) => {
      const scope = { namespace: type.namespaced ? namespace : undefined, labelSelector: options.selector };
      const matches = (await ignoring([403, 404], client.listMetadata(type, scope))) ?? [];
      return matches.map((each) => keyOf(each.namespace, referenceTo(type.kind, each.name)));
    }),
  );
  return new Set(found.flat());
}

const isCalled = (references: readonly string[], name: string) =>
  references.some((each) => each === name.toLowerCase() || each.endsWith(`/${name}`));

async function read<Item extends ObjectKey>(listing: Listing<Item>, query: Query) {
  const matches = await selected(listing, query);
  const items = await listing.items(Date.now());
  const wanted = items.filter((item) => {
    const references = listing.references(item);
    if (query.names.length && !query.names.some((name) => isCalled(references, name))) return false;
    if (listing.isWanted && !listing.isWanted(item)) return false;
    return !matches || references.some((each) => matches.has(keyOf(item.namespace, each)));
  });
  return { items, wanted };
}

/** One for each item, after the header if there is one. */
function linesOf<Item extends ObjectKey>(
  listing: Listing<Item>,
  items: readonly Item[],
  { options, namespace }: Query,
) {
  if (options.output === "name")
    return { header: [], rows: items.map((item) => printable(listing.references(item)[0] ?? "")) };
  const layout = { nowMs: Date.now(), wide: options.output === "wide", namespaces: !namespace };
  const [header = "", ...rows] = table(listing.columns(layout), items).split("\n");
  return { header: options.headers ? [header] : [], rows };
}

/** Shows people the last run of each job that has been deleted. Gives the names that it has shown nothing for. */
async function printPastJobs({ client, options }: Query, namespace: string, names: readonly string[]) {
  if (isForPrograms(options) || options.output === "name") return names;
  const found = await all(
    names.map(async (name) => (await lastAttempts(client, namespace, name.replace(/.*\//, "")))[0]),
  );
  const runs = found.filter((each) => each !== undefined);
  if (runs.length) console.log(section("Deleted, and known from the history", inset(runColumns({}), runs)));
  return names.filter((_, at) => !found[at]);
}

async function listOnce<Item extends ObjectKey>(listing: Listing<Item>, query: Query): Promise<void> {
  const { items, wanted } = await read(listing, query);
  const { plural, namespace, names, options } = query;
  await print(options, { items: wanted }, () => {
    const { header, rows } = linesOf(listing, wanted, query);
    return rows.length ? [...header, ...rows].join("\n") : "";
  });
  const where = namespace && plural === "jobs" ? ` in namespace ${namespace}` : "";
  const missing = names.filter((name) => !items.some((item) => isCalled(listing.references(item), name)));
  const unknown = plural === "jobs" && namespace ? await printPastJobs(query, namespace, missing) : missing;
  if (unknown.length) throw new Error(`Berth has no ${plural.slice(0, -1)} ${unknown.join(", ")}${where}.`);
  if (missing.length) return;
  const hint =
    plural === "jobs" && !options.finished && !options.state ? " Add --finished for those that have ended." : "";
  if (!wanted.length && !isForPrograms(options)) warn(`No ${plural} found${where}.${hint}`);
}

/** An item that stops matching, such as a job that finishes, is printed one last time. */
function watch<Item extends ObjectKey>(listing: Listing<Item>, query: Query): Promise<never> {
  const identity = (item: Item) => keyOf(item.namespace, listing.references(item).join());
  const shown = new Map<string, Item>();
  let hasHeader = false;
  return redraw(query.source, async () => {
    const { items, wanted } = await read(listing, query);
    const [present, matching] = [new Set(items.map(identity)), new Set(wanted)];
    const listed = items.filter((item) => matching.has(item) || shown.has(identity(item)));
    const { header, rows } = linesOf(listing, listed, query);
    for (const [at, item] of listed.entries()) {
      const isNew = JSON.stringify(shown.get(identity(item))) !== JSON.stringify(item);
      if (matching.has(item)) shown.set(identity(item), item);
      else shown.delete(identity(item));
      if (!isNew) continue;
      await printNext(query.options, item, () => [...(hasHeader ? [] : header), rows[at]].join("\n"));
      hasHeader = true;
    }
    for (const [key, item] of shown) {
      if (present.has(key)) continue;
      shown.delete(key);
      await printNext(query.options, { ...item, deleted: true }, () => printable(`${displayName(item)} deleted`));
    }
  });
}

export const noQueuesIn = (namespace: string | undefined): string =>
  `You may not list LocalQueues in ${namespace ? `namespace ${namespace}` : "all namespaces"}. Pass -n with your own, or ask for the role view there.`;

export async function runGet(
  plural: "jobs" | "queues" | "clusters" | "pools" | "racks",
  names: readonly string[],
  options: GetOptions,
) {
  const { client, namespace: usual } = connect(options);
  const namespace = options.allNamespaces ? undefined : usual;
  const finished = Boolean(options.finished || names.length || options.state?.some(isOver));
  // A job names its Workload, which spares a list of all that have finished.
  const mayLookUp = plural === "jobs" && names.length && !options.finished && !options.watch;
  const named = mayLookUp && namespace ? await workloadsOfJobs(client, namespace, names) : undefined;
  const ended = finished && !named ? "inNamespace" : options.watch ? "fromNow" : undefined;
  const jobUids = standAlone(named) ? named.flatMap((each) => ownerUidOf(each) ?? []) : undefined;
  const source = await openFleet(client, { namespace, finished: plural === "jobs" ? ended : undefined, jobUids });
  if (plural === "racks") requireTopology(source, options.level);
  if (plural === "queues" && source.lacksQueues) throw new Error(noQueuesIn(namespace));
  const saysGaps = source.catalog || (!source.isHelped && plural !== "clusters" && plural !== "pools");
  if (saysGaps) for (const gap of source.gaps) warn(gap);
  const query = { client, source, plural, namespace, names, options };
  const show = <Item extends ObjectKey>(listing: Listing<Item>) => (options.watch ? watch : listOnce)(listing, query);
  if (plural === "jobs") await show(jobListing(source, namespace, { ...options, finished }, named));
  else if (plural === "clusters") await show(clusterListing(source));
  else if (plural === "pools") await show(poolListing(source, options));
  else if (plural === "racks") await show(rackListing(source, options));
  else if (source.catalog) await show(queueListing(source, options.allNamespaces ? undefined : options.namespace));
  else await show(localQueueListing(source));
  if (!saysGaps && !source.isHelped) for (const gap of source.gaps) warn(gap);
}
