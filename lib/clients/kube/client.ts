import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import type { MergePatch } from "../../model/api/merge-patch.ts";
import {
  apiVersionOf,
  type Draft,
  displayName,
  type KubeObject,
  kubeObject,
  type ObjectKey,
  type ObjectMeta,
  type Resource,
  type ResourceType,
} from "../../model/api/meta.ts";
import { FIELD_MANAGER } from "../../model/api/names.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { Cache } from "../cache.ts";
import { type CallOptions, Connection } from "./connection.ts";
import { ignoring, isRefusal, Unreadable } from "./errors.ts";
import { canBeName, type Location, pathOf } from "./paths.ts";
import { withBackoff } from "./retry.ts";
import type { Transport } from "./transport.ts";

export interface ListOptions {
  readonly namespace?: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
  /** A deadline for all its pages together, in place of the client's for each. */
  readonly withinMs?: number | undefined;
  /** Stop after this many pages. */
  readonly maxPages?: number | undefined;
  readonly pageSize?: number | undefined;
}

export interface UnreadableObject {
  readonly metadata: ObjectMeta;
  readonly problem: string;
}

export interface Listing<T> {
  readonly items: T[];
  /** Objects that the schema refused. They never stop the others from being read. */
  readonly unreadable: UnreadableObject[];
  readonly resourceVersion: string;
  /** `maxPages` may have left some out. */
  readonly isPartial: boolean;
}

/** An object as it was read, for a write on condition of its version; or a bare key, for an unconditional one. */
export type Target = ObjectKey & { readonly uid?: string; readonly resourceVersion?: string };

export interface ClientOptions {
  readonly deadlineMs?: number;
  /** Writes under any name but the default call the change hook, as a user's do. */
  readonly fieldManager?: string;
  readonly dryRun?: boolean;
  /** Without one, this client and those made from it share one of their own. */
  readonly cache?: Cache;
}

const DEFAULT_DEADLINE_MS = 10_000;
/** To fill one page of a list with a selector, an API server may have to decode the whole collection. */
const DEFAULT_SELECTION_DEADLINE_MS = 45_000;
const PAGE_SIZE = 500;
const metadataAs = (kind: string) => `application/json;as=${kind};g=meta.k8s.io;v=v1`;

const page = z.object({
  metadata: z.object({ resourceVersion: z.string().default(""), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullish(),
});

/** Sorts one object from the wire into what can be used and what cannot. */
export function readObject<T extends KubeObject>(resource: Resource<T>, raw: unknown): T | UnreadableObject {
  const parsed = resource.schema.safeParse(raw);
  if (parsed.success) return parsed.data;
  return { metadata: kubeObject.parse(raw).metadata, problem: describeProblems(parsed.error) };
}

export const isUnreadable = (read: KubeObject | UnreadableObject): read is UnreadableObject => "problem" in read;

/** Typed reads and writes on one cluster. Every read is consistent. Failures are those of `./errors.ts`. */
export class KubeClient {
  readonly connection: Connection;
  readonly cache: Cache;
  readonly #options: ClientOptions;

  constructor(name: string, transport: Transport, options: ClientOptions = {}) {
    this.connection = new Connection(name, transport, options.deadlineMs ?? DEFAULT_DEADLINE_MS);
    this.cache = options.cache ?? new Cache();
    this.#options = { ...options, cache: this.cache };
  }

  /** The same connections with other options. */
  with(options: ClientOptions): KubeClient {
    return new KubeClient(this.connection.name, this.connection.transport, { ...this.#options, ...options });
  }

  /** Any request whose answer is JSON. */
  async json(method: string, path: string, options?: CallOptions): Promise<unknown> {
    return JSON.parse((await this.connection.call(method, path, options)).text);
  }

  /** Undefined only if the API server says that there is no such object, or none can have that name. */
  async get<T extends KubeObject>(resource: Resource<T>, key: ObjectKey): Promise<T | undefined> {
    if (!canBeName(key.name)) return undefined;
    const raw = await ignoring([404], this.json("GET", pathOf(resource, key)));
    return raw === undefined ? undefined : this.#parse(resource, raw);
  }

  async getMetadata(location: Location, key: ObjectKey): Promise<ObjectMeta | undefined> {
    if (!canBeName(key.name)) return undefined;
    const accept = metadataAs("PartialObjectMetadata");
    const raw = await ignoring([404], this.json("GET", pathOf(location, key), { accept }));
    return raw === undefined ? undefined : kubeObject.parse(raw).metadata;
  }

  /** A kind that the cluster does not serve is refused with 404. */
  list<T extends KubeObject>(resource: Resource<T>, options: ListOptions = {}): Promise<Listing<T>> {
    return this.#list(resource, options);
  }

  /** As `list`, with nothing of each object but its metadata. */
  listPartialObjects(type: ResourceType, options: ListOptions = {}): Promise<Listing<KubeObject>> {
    return this.#list({ ...type, schema: kubeObject }, options, metadataAs("PartialObjectMetadataList"));
  }

  async listMetadata(type: ResourceType, options: ListOptions = {}): Promise<ObjectMeta[]> {
    return (await this.listPartialObjects(type, options)).items.map((item) => item.metadata);
  }

  async create<T extends KubeObject>(resource: Resource<T>, draft: Draft): Promise<T> {
    const path = pathOf(resource, { namespace: draft.metadata.namespace });
    return this.#write(resource, "POST", path, { body: typed(resource, draft) });
  }

  /** Refused with 409 if `target` carries a version or UID that the object no longer has. */
  patch<T extends KubeObject>(resource: Resource<T>, target: Target, patch: MergePatch): Promise<T> {
    return this.#merge(resource, pathOf(resource, target), target, patch);
  }

  /** As `patch`, for the fields of `status`. */
  patchStatus<T extends KubeObject>(resource: Resource<T>, target: Target, status: object): Promise<T> {
    return this.#merge(resource, `${pathOf(resource, target)}/status`, target, { status });
  }

  /**
   * Takes one finalizer off the object that was read, whatever else has changed in it. Refused with 422 if it is
   * another object by now, or if the finalizer has gone or moved.
   */
  async removeFinalizer(location: Location, read: ObjectMeta, finalizer: string): Promise<void> {
    const path = `/metadata/finalizers/${read.finalizers?.indexOf(finalizer)}`;
    const body = [
      { op: "test", path: "/metadata/uid", value: read.uid },
      { op: "test", path, value: finalizer },
      { op: "remove", path },
    ];
    const options = { body, contentType: "application/json-patch+json", query: this.#writeQuery() };
    await this.connection.call("PATCH", pathOf(location, read), options);
  }

  /** Server-side apply. It takes over fields from other managers. */
  apply<T extends KubeObject>(resource: Resource<T>, draft: Draft): Promise<T> {
    const options = {
      body: typed(resource, draft),
      contentType: "application/apply-patch+yaml",
      query: { force: true },
    };
    return this.#write(resource, "PATCH", pathOf(resource, draft.metadata), options);
  }

  /** Succeeds if the object is already gone. Refused with 409 as `patch` is. */
  async delete(location: Location, target: Target, propagationPolicy: "Background" | "Foreground" = "Background") {
    const dryRun = this.#options.dryRun ? ["All"] : undefined;
    const body = { propagationPolicy, preconditions: preconditionsOf(target), dryRun };
    await ignoring([404], this.connection.call("DELETE", pathOf(location, target), { body }));
  }

  #merge<T extends KubeObject>(resource: Resource<T>, path: string, target: Target, patch: MergePatch): Promise<T> {
    const { uid, resourceVersion } = preconditionsOf(target);
    // A version tells incarnations apart by itself, and gives a conflict where a wrong UID would give 422.
    const metadata = { ...patch.metadata, ...(resourceVersion ? { resourceVersion } : { uid }) };
    const options = { body: { ...patch, metadata }, contentType: "application/merge-patch+json" };
    return this.#write(resource, "PATCH", path, options);
  }

  async #write<T extends KubeObject>(resource: Resource<T>, method: string, path: string, options: CallOptions) {
    const query = { ...options.query, ...this.#writeQuery() };
    return this.#parse(resource, await this.json(method, path, { ...options, query }));
  }

  #writeQuery() {
    const { fieldManager = FIELD_MANAGER, dryRun } = this.#options;
    return { fieldManager, dryRun: dryRun ? "All" : undefined };
  }

  /** Starts again if the snapshot behind the pages was compacted away. */
  #list<T extends KubeObject>(resource: Resource<T>, options: ListOptions, accept?: string): Promise<Listing<T>> {
    const backoff = { retries: 3, firstPauseMs: 0, withinMs: Number.POSITIVE_INFINITY };
    return withBackoff(() => this.#readPages(resource, options, accept), {
      ...backoff,
      isWorthIt: (error) => isRefusal(error, 410),
    });
  }

  async #readPages<T extends KubeObject>(resource: Resource<T>, options: ListOptions, accept?: string) {
    const { namespace, labelSelector, fieldSelector, withinMs, pageSize: limit = PAGE_SIZE } = options;
    const endMs = withinMs && Date.now() + withinMs;
    const isSlow = Boolean(labelSelector ?? fieldSelector) && this.#options.deadlineMs === undefined;
    const client = isSlow ? this.with({ deadlineMs: DEFAULT_SELECTION_DEADLINE_MS }) : this;
    async function fetchPage(next?: string) {
      const query = { labelSelector, fieldSelector, limit, continue: next };
      const bounded = endMs ? client.with({ deadlineMs: Math.max(1, endMs - Date.now()) }) : client;
      return page.parse(await bounded.json("GET", pathOf(resource, { namespace }), { query, accept, gzip: true }));
    }
    const items: T[] = [];
    const unreadable: UnreadableObject[] = [];
    for (let read = await fetchPage(), pages = 1; ; pages++) {
      const { continue: next, resourceVersion } = read.metadata;
      const coming = next && pages !== options.maxPages ? fetchPage(next) : undefined;
      // Lets the request out, so that the API server makes the next page while this one is checked.
      if (coming) await Promise.race([coming, setImmediate()]);
      for (const raw of read.items ?? []) {
        const object = readObject(resource, raw);
        if (isUnreadable(object)) unreadable.push(object);
        else items.push(object);
      }
      if (!coming) return { items, unreadable, resourceVersion, isPartial: Boolean(next) };
      read = await coming;
    }
  }

  #parse<T extends KubeObject>(resource: Resource<T>, raw: unknown): T {
    const read = readObject(resource, raw);
    if (!isUnreadable(read)) return read;
    throw new Unreadable(`${this.connection.name}: ${resource.kind} ${displayName(read.metadata)}: ${read.problem}`);
  }
}

const typed = (type: ResourceType, draft: Draft) => ({ apiVersion: apiVersionOf(type), kind: type.kind, ...draft });

const preconditionsOf = (target: Target) => ({
  uid: target.uid || undefined,
  resourceVersion: target.resourceVersion || undefined,
});
