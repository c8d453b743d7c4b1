import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { KubeObject, Resource } from "../../model/api/meta.ts";
import { isUnreadable, type KubeClient, type ListOptions, readObject, type UnreadableObject } from "./client.ts";
import { isRefusal, Refused } from "./errors.ts";
import { pathOf } from "./paths.ts";

const WATCH_SECONDS = 60;
const RECONNECT_MS = 200;
const MAX_FAILURES_IN_A_ROW = 5;
/** An API server sends a bookmark two seconds before a watch's end, so a watch of this length has one in about a second. */
const RESUME_SECONDS = 3;
/** Fewer objects are listed in less than that second. */
export const WORTH_RESUMING = 1000;
/** After a restore of `etcd`, a version can stand for another state than it did. */
const LIST_AGAIN_MS = 30 * 60_000;

const watchEvent = z.object({ type: z.string(), object: z.unknown() });
const versioned = z.object({ metadata: z.object({ uid: z.string().default(""), resourceVersion: z.string() }) });
const failure = z.object({ code: z.number().default(500), message: z.string().default("") });

const keyOf = ({ connection }: KubeClient, { group, plural }: Resource, options: ListOptions) =>
  `mirror ${connection.name} ${plural}.${group} ${JSON.stringify(options)}`;

/** One collection held in memory: a consistent list, kept current by a watch. */
export class Mirror<T extends KubeObject> {
  readonly resource: Resource<T>;
  /** By UID. An object is replaced when it changes, never edited. */
  readonly objects = new Map<string, T>();
  readonly unreadable = new Map<string, UnreadableObject>();
  readonly #client: KubeClient;
  readonly #options: ListOptions;
  #version = "";
  #listedAtMs = Number.NEGATIVE_INFINITY;
  #failedToResumeAtMs = Number.NEGATIVE_INFINITY;
  /** How many objects watches have brought. */
  #changes = 0;

  constructor(client: KubeClient, resource: Resource<T>, options: ListOptions = {}) {
    this.#client = client;
    this.resource = resource;
    this.#options = options;
  }

  /** The mirror that an earlier invocation has kept, or else a new one. Either has to be refreshed. */
  static kept<T extends KubeObject>(client: KubeClient, resource: Resource<T>, options: ListOptions = {}): Mirror<T> {
    return client.cache.take<Mirror<T>>(keyOf(client, resource, options)) ?? new Mirror(client, resource, options);
  }

  /** Leaves a large one to the next invocation, which then reads only what has changed. */
  keep(): void {
    if (this.objects.size < WORTH_RESUMING) return;
    this.#client.cache.put(keyOf(this.#client, this.resource, this.#options), this);
  }

  /** The version at which an object was last seen, readable or not. */
  versionOf(uid: string): string | undefined {
    return (this.objects.get(uid) ?? this.unreadable.get(uid))?.metadata.resourceVersion;
  }

  async load(): Promise<void> {
    const { items, unreadable, resourceVersion } = await this.#client.list(this.resource, this.#options);
    this.objects.clear();
    this.unreadable.clear();
    for (const item of items) this.objects.set(item.metadata.uid, item);
    for (const item of unreadable) this.unreadable.set(item.metadata.uid, item);
    this.#version = resourceVersion;
    this.#listedAtMs = Date.now();
  }

  /** Afterwards it shows every write that was committed before the call, as after `load`. */
  async refresh(): Promise<void> {
    if (await this.#resume()) return;
    // So that the old objects and the new are not in memory together.
    this.objects.clear();
    await this.load();
  }

  /** Reads consistently, and says whether the cluster holds anything else than the mirror did. */
  async isStale(): Promise<boolean> {
    const before = this.#changes;
    const isCurrent = await this.#resume();
    if (isCurrent || this.#changes > before) return this.#changes > before;
    const current = await this.#client.listMetadata(this.resource, this.#options);
    if (current.length !== this.objects.size + this.unreadable.size) return true;
    return current.some(({ uid, resourceVersion }) => this.versionOf(uid) !== resourceVersion);
  }

  /**
   * Follows changes after `load` until `stop`, and rejects if it cannot go on.
   * `onChange` gets the object's UID, or nothing when the whole collection was read again.
   */
  async follow(stop: AbortSignal, onChange: (uid?: string) => void): Promise<void> {
    for (let failures = 0, expired = false; !stop.aborted; ) {
      try {
        if (expired) await this.load().then(() => onChange());
        expired = false;
        await this.#watch(stop, onChange);
        failures = 0;
      } catch (error) {
        if (stop.aborted) return;
        if (++failures > MAX_FAILURES_IN_A_ROW) throw error;
        expired ||= isRefusal(error, 410);
        await sleep(RECONNECT_MS * failures, undefined, { signal: stop }).catch(() => undefined);
      }
    }
  }

  /**
   * Asks for the present version by a consistent read, and watches from its own until it has got there. False if it has
   * not: with an `etcd` before 3.4.31 or 3.5.13, an API server's watches learn of a version only from their own kind.
   */
  async #resume(): Promise<boolean> {
    const isRecent = (atMs: number) => Date.now() - atMs < LIST_AGAIN_MS;
    if (this.objects.size < WORTH_RESUMING || !isRecent(this.#listedAtMs) || isRecent(this.#failedToResumeAtMs))
      return false;
    const first = { namespace: this.#options.namespace, pageSize: 1, maxPages: 1 };
    const present = BigInt((await this.#client.listPartialObjects(this.resource, first)).resourceVersion);
    if (present < BigInt(this.#version)) return false;
    const isThere = () => BigInt(this.#version) >= present;
    try {
      for (let before = -1; !isThere() && this.#changes > before; ) {
        before = this.#changes;
        await this.#watch(new AbortController().signal, () => {}, RESUME_SECONDS, isThere);
      }
    } catch (error) {
      // Its version has left the API server's cache, which says nothing about the next one.
      if (isRefusal(error, 410)) return false;
    }
    if (!isThere()) this.#failedToResumeAtMs = Date.now();
    return isThere();
  }

  async #watch(stop: AbortSignal, onChange: (uid: string) => void, seconds = WATCH_SECONDS, isDone = () => false) {
    const { namespace, labelSelector, fieldSelector } = this.#options;
    const path = pathOf(this.resource, { namespace });
    const from = { resourceVersion: this.#version, allowWatchBookmarks: true, timeoutSeconds: seconds };
    const query = { watch: true, labelSelector, fieldSelector, ...from };
    const signal = AbortSignal.any([stop, AbortSignal.timeout((seconds + 10) * 1000)]);
    const input = await this.#client.connection.open("GET", path, { query }, signal);
    try {
      for await (const line of createInterface({ input })) {
        if (stop.aborted) return;
        const { type, object } = watchEvent.parse(JSON.parse(line));
        if (type === "ERROR") {
          const { code, message } = failure.parse(object);
          throw new Refused(this.#client.connection.name, `watch ${path}`, code, message);
        }
        const { uid, resourceVersion } = versioned.parse(object).metadata;
        this.#version = resourceVersion;
        if (type !== "BOOKMARK") {
          this.#store(uid, type === "DELETED" ? undefined : readObject(this.resource, object));
          onChange(uid);
        }
        if (isDone()) return;
      }
    } finally {
      input.destroy();
    }
  }

  #store(uid: string, read: T | UnreadableObject | undefined): void {
    this.#changes++;
    if (read && isUnreadable(read)) this.unreadable.set(uid, read);
    else this.unreadable.delete(uid);
    if (read && !isUnreadable(read)) this.objects.set(uid, read);
    else this.objects.delete(uid);
  }
}

/** A consistent list, for one that is made again and again. Of a long one, a warm function reads only what has changed. */
export async function listAgain<T extends KubeObject>(client: KubeClient, resource: Resource<T>, options: ListOptions) {
  const mirror = Mirror.kept(client, resource, options);
  await mirror.refresh();
  mirror.keep();
  return [...mirror.objects.values()];
}
