import { all } from "../../../clients/async.ts";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { displayName, type ObjectKey } from "../../../model/api/meta.ts";
import { type FleetSource, openFleet } from "../../insight/source.ts";
import { connect } from "../connect.ts";
import { isForPrograms, print, printNext } from "../output/format.ts";
import { table } from "../output/table.ts";
import { printable, warn } from "../output/text.ts";
import { redraw } from "../output/watch.ts";
import {
  clusterListing,
  type GetOptions,
  jobListing,
  type Listing,
  localQueueListing,
  queueListing,
  referenceTo,
  wantsFinished,
} from "./listing.ts";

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
  const items = listing.items(Date.now());
  const wanted = items.filter((item) => {
    const references = listing.references(item);
    if (query.names.length && !query.names.some((name) => isCalled(references, name))) return false;
    return listing.isWanted(item) && (!matches || references.some((each) => matches.has(keyOf(item.namespace, each))));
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

async function listOnce<Item extends ObjectKey>(listing: Listing<Item>, query: Query): Promise<void> {
  const { items, wanted } = await read(listing, query);
  const { plural, namespace, names, options } = query;
  await print(options, { items: wanted }, () => {
    const { header, rows } = linesOf(listing, wanted, query);
    return rows.length ? [...header, ...rows].join("\n") : "";
  });
  const where = namespace && plural === "jobs" ? ` in namespace ${namespace}` : "";
  const missing = names.filter((name) => !items.some((item) => isCalled(listing.references(item), name)));
  if (missing.length) throw new Error(`Berth has no ${plural.slice(0, -1)} ${missing.join(", ")}${where}.`);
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

export async function runGet(plural: "jobs" | "queues" | "clusters", names: readonly string[], options: GetOptions) {
  const { client, namespace: usual } = connect(options);
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? usual);
  const finished = wantsFinished(names, options);
  const readsFinished = plural === "jobs" && (finished || options.watch);
  const source = await openFleet(client, { namespace, finished: readsFinished ? "inNamespace" : undefined });
  if (source.catalog || plural !== "clusters") for (const gap of source.gaps) warn(gap);
  const query = { client, source, plural, namespace, names, options };
  const show = <Item extends ObjectKey>(listing: Listing<Item>) => (options.watch ? watch : listOnce)(listing, query);
  if (plural === "jobs") await show(jobListing(source, namespace, { ...options, finished }));
  else if (plural === "clusters") await show(clusterListing(source));
  else if (source.catalog) await show(queueListing(source, options.allNamespaces ? undefined : options.namespace));
  else await show(localQueueListing(source));
}
