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

const watchEvent = z.object({ type: z.string(), object: z.unknown() });
const versioned = z.object({ metadata: z.object({ uid: z.string().default(""), resourceVersion: z.string() }) });
const failure = z.object({ code: z.number().default(500), message: z.string().default("") });

/** One collection held in memory: a consistent list, kept current by a watch. */
export class Mirror<T extends KubeObject> {
  readonly resource: Resource<T>;
  /** By UID. An object is replaced when it changes, never edited. */
  readonly objects = new Map<string, T>();
  readonly unreadable = new Map<string, UnreadableObject>();
  readonly #client: KubeClient;
  readonly #options: ListOptions;
  #version = "";

  constructor(client: KubeClient, resource: Resource<T>, options: ListOptions = {}) {
    this.#client = client;
    this.resource = resource;
    this.#options = options;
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
  }

  /** Reads consistently, and says whether the cluster holds anything else than the mirror does. */
  async isStale(): Promise<boolean> {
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

  async #watch(stop: AbortSignal, onChange: (uid: string) => void): Promise<void> {
    const { namespace, labelSelector, fieldSelector } = this.#options;
    const path = pathOf(this.resource, { namespace });
    const from = { resourceVersion: this.#version, allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
    const query = { watch: true, labelSelector, fieldSelector, ...from };
    const signal = AbortSignal.any([stop, AbortSignal.timeout((WATCH_SECONDS + 10) * 1000)]);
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
        if (type === "BOOKMARK") continue;
        this.#store(uid, type === "DELETED" ? undefined : readObject(this.resource, object));
        onChange(uid);
      }
    } finally {
      input.destroy();
    }
  }

  #store(uid: string, read: T | UnreadableObject | undefined): void {
    if (read && isUnreadable(read)) this.unreadable.set(uid, read);
    else this.unreadable.delete(uid);
    if (read && !isUnreadable(read)) this.objects.set(uid, read);
    else this.objects.delete(uid);
  }
}
