import { inParallel } from "../../clients/async.ts";
import { isRefusal } from "../../clients/kube/errors.ts";
import { retryingBriefly } from "../../clients/kube/retry.ts";
import { type CommitClients, commit, eventsForRunner } from "../../clients/manager/commit.ts";
import { log, type Services } from "../../clients/services.ts";
import type { BerthEvent } from "../../model/api/events.ts";
import { displayName, type KubeObject } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { messageOf } from "../../model/api/problems.ts";
import type { Change } from "../../model/workload/transitions.ts";
import type { Entry } from "./bookkeeping.ts";
import { fence, intentFor } from "./intents.ts";

const WRITES_AT_ONCE = 16;
const MAX_NOTICES_WAITING = 64;
const MAX_FAILURES_IN_A_ROW = 3;
const BACKOFF_MS = 30_000;

/**
 * Carries out writes. Afterwards each object has left the version that was read, unless it `mayHaveStayed`.
 * One that the API server will not let Berth write is left alone, and so holds up no other.
 */
export class BatchWriter {
  readonly #services: Services;
  /** By UID: the version at which a write was refused, or at which one was given up with its outcome unknown. */
  readonly #refused = new Map<string, string>();
  readonly #givenUp = new Map<string, string>();
  readonly #failures = new Map<string, { inARow: number; backoffEndMs: number }>();
  readonly #notices: (() => Promise<unknown>)[] = [];

  constructor(services: Services) {
    this.#services = services;
  }

  readonly isStuck = ({ metadata }: KubeObject): boolean =>
    this.#refused.size + this.#failures.size > 0 &&
    (this.#refused.get(metadata.uid) === metadata.resourceVersion ||
      (this.#failures.get(metadata.uid)?.backoffEndMs ?? 0) > performance.now());

  mayHaveStayed({ metadata: { uid, resourceVersion } }: KubeObject): boolean {
    return [this.#refused.get(uid), this.#givenUp.get(uid)].includes(resourceVersion);
  }

  get hasNotices(): boolean {
    return this.#notices.length > 0;
  }

  /** Gives the UIDs of those whose write may still land. */
  async writeWorkloads(changes: readonly Change[]): Promise<Set<string>> {
    const { manager } = this.#services;
    const unfenced = new Set<string>();
    const events: BerthEvent[] = [];
    const clients: CommitClients = {
      ...this.#services,
      publish: async (more) => void events.push(...more),
      deferEvents: (record) => this.#notices.length < MAX_NOTICES_WAITING && this.#notices.push(record),
    };
    try {
      await inParallel(changes, WRITES_AT_ONCE, async (change) => {
        const { read, next } = change;
        await this.#attempt(read, () => commit(clients, read, next)).catch(async (error: unknown) => {
          // It may have landed, or may yet. If it has, this event is the only one that its runner gets.
          events.push(...eventsForRunner(change));
          const isFenced = await fence(manager, intentFor(read));
          if (!isFenced) unfenced.add(read.metadata.uid);
          this.#noteFailure(read, error, { givesUp: !isFenced });
        });
      });
    } finally {
      await this.#services.publish(events);
    }
    return unfenced;
  }

  async writeEntries(entries: readonly Entry[]): Promise<void> {
    const { manager } = this.#services;
    await inParallel(entries, WRITES_AT_ONCE, (entry) => {
      const { resource, object } = entry;
      const write = () =>
        "status" in entry
          ? manager.patchStatus(resource, object.metadata, entry.status)
          : manager.patch(resource, object.metadata, entry.patch);
      return this.#attempt(object, () => retryingBriefly(write)).catch((error: unknown) =>
        this.#noteFailure(object, error, { givesUp: true }),
      );
    });
    const countsForVolcano = entries.some(
      ({ object }) => object.metadata.annotations?.[MARK.volcanoQueue] !== undefined,
    );
    if (countsForVolcano) await this.#services.publish([{ type: "QueueChanged" }]);
  }

  /** Gives how many Kubernetes Events it recorded. Under load they are the first thing to be dropped. */
  async recordNotices(most: number): Promise<number> {
    const due = this.#notices.splice(0, most);
    await inParallel(due, WRITES_AT_ONCE, (record) => record());
    return due.length;
  }

  /** A fence moves the version of a Workload whose status cannot be written, so failures are counted by UID. */
  #noteFailure({ metadata }: KubeObject, error: unknown, { givesUp }: { givesUp: boolean }): void {
    const inARow = (this.#failures.get(metadata.uid)?.inARow ?? 0) + 1;
    const backsOff = givesUp || inARow >= MAX_FAILURES_IN_A_ROW;
    this.#failures.set(metadata.uid, { inARow, backoffEndMs: backsOff ? performance.now() + BACKOFF_MS : 0 });
    if (givesUp) this.#givenUp.set(metadata.uid, metadata.resourceVersion);
    if (backsOff) log.warn("Writes keep failing", { object: displayName(metadata), reason: messageOf(error) });
  }

  /** Throws if the outcome is unknown. */
  async #attempt(read: KubeObject, write: () => Promise<KubeObject>): Promise<void> {
    const { uid, resourceVersion } = read.metadata;
    this.#givenUp.delete(uid);
    try {
      const saved = await write();
      this.#failures.delete(uid);
      // A write that lets a deleted object go is answered with its old version.
      if (saved.metadata.resourceVersion !== resourceVersion || (saved !== read && saved.metadata.deletionTimestamp))
        return;
    } catch (error) {
      if (isRefusal(error, 404, 409)) return;
      if (!isRefusal(error, 400, 403, 413, 422)) throw error;
      log.warn("A write was refused", { object: displayName(read.metadata), reason: messageOf(error) });
    }
    this.#refused.set(uid, resourceVersion);
  }
}
