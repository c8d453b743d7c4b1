import { setMaxListeners } from "node:events";
import { all } from "../../clients/async.ts";
import type { UnreadableObject } from "../../clients/kube/client.ts";
import { Unreachable } from "../../clients/kube/errors.ts";
import { Mirror } from "../../clients/kube/mirror.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { DEFINITION_KINDS, definitionsFrom, isReadInOwnNamespace } from "../../model/api/definitions.ts";
import type { KubeObject, Resource } from "../../model/api/meta.ts";
import { workloadOutlines } from "../../model/api/outline.ts";
import type { Workload } from "../../model/api/workload.ts";
import { UNFINISHED } from "../../model/workload/phase.ts";
import { Catalog } from "../../scheduling/admission/catalog.ts";

/** The manager as admission sees it: listed once, then followed by watch. */
export class ManagerView {
  readonly #access: ManagerAccess;
  readonly #workloads: Mirror<Workload>;
  readonly #mirrors: readonly Mirror<KubeObject>[];
  #catalog: Catalog | undefined;
  /** How long the Workloads took to list. */
  listMs = 0;

  constructor(access: ManagerAccess) {
    this.#access = access;
    const { namespace } = access.parameters;
    const definitions = DEFINITION_KINDS.map(
      (each) => new Mirror(access.manager, each, isReadInOwnNamespace(each) ? { namespace } : {}),
    );
    this.#workloads = Mirror.kept(access.manager, workloadOutlines, { labelSelector: UNFINISHED });
    this.#mirrors = [this.#workloads, ...definitions];
  }

  async load(): Promise<this> {
    const fromMs = performance.now();
    await all(
      this.#mirrors.map(async (mirror) => {
        await mirror.refresh();
        if (mirror === this.#workloads) this.listMs = performance.now() - fromMs;
      }),
    );
    this.#catalog = undefined;
    return this;
  }

  /** For the next invocation. Nothing may use the view afterwards. */
  keep(): void {
    this.#workloads.keep();
  }

  /** Settles once every watch has ended: after `stop`, or as soon as one of them cannot go on. */
  async follow(stop: AbortSignal, onChange: () => void): Promise<void> {
    const failed = new AbortController();
    const signal = AbortSignal.any([stop, failed.signal]);
    setMaxListeners(0, signal);
    await all(
      this.#mirrors.map((mirror) =>
        mirror
          .follow(signal, () => {
            if (mirror !== this.#workloads) this.#catalog = undefined;
            onChange();
          })
          .finally(() => failed.abort()),
      ),
    );
  }

  get catalog(): Catalog {
    if (this.#catalog) return this.#catalog;
    const objectsOf = (resource: Resource) => [
      ...(this.#mirrors.find((each) => each.resource === resource)?.objects.values() ?? []),
    ];
    this.#catalog = new Catalog(definitionsFrom(objectsOf), this.#access.parameters);
    return this.#catalog;
  }

  /** The outlines of those that are not labelled finished. */
  get workloads(): Workload[] {
    return [...this.#workloads.objects.values()];
  }

  get unreadable(): (UnreadableObject & { kind: string })[] {
    return this.#mirrors.flatMap(({ unreadable, resource }) =>
      [...unreadable.values()].map((each) => ({ ...each, kind: resource.kind })),
    );
  }

  /** Whether the object is still seen at this version. */
  shows({ uid, resourceVersion }: { readonly uid: string; readonly resourceVersion: string }): boolean {
    return this.#mirrors.some((mirror) => mirror.versionOf(uid) === resourceVersion);
  }

  /** Reads consistently, and says whether anything differs from this view. */
  async isStale(): Promise<boolean> {
    return (await all(this.#mirrors.map((mirror) => mirror.isStale()))).includes(true);
  }
}

const MAX_WATCH_LAG_MS = 8000;

/** Lets the writer wait on its view. The watches open only when it first has to wait. */
export class ViewWatcher {
  readonly #view: ManagerView;
  readonly #stop = new AbortController();
  #following: Promise<void> | undefined;
  #failure: unknown;
  #wake: (() => void) | undefined;
  /** Whether the view has changed since this was last cleared. */
  hasChanged = false;

  constructor(view: ManagerView) {
    this.#view = view;
  }

  /** Says whether `isSo` came true in time. Throws if the view can no longer be kept current. */
  async until(isSo: () => boolean, timeoutMs: number): Promise<boolean> {
    const giveUpAtMs = performance.now() + timeoutMs;
    while (!isSo()) {
      if (this.#failure) throw this.#failure;
      if (performance.now() >= giveUpAtMs) return false;
      this.#start();
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(resolve, Math.max(0, giveUpAtMs - performance.now()));
      // Changes come in bunches, and one pass can take them all.
      this.#wake = () => setImmediate(resolve);
      await promise;
      clearTimeout(timer);
    }
    return true;
  }

  /** Waits until none of the objects is seen at the version that was read. No decision is made before that. */
  async seeMovedOn(read: readonly KubeObject[]): Promise<void> {
    let waiting = read;
    const allMoved = () => {
      waiting = waiting.filter(({ metadata }) => this.#view.shows(metadata));
      return !waiting.length;
    };
    if (!(await this.until(allMoved, MAX_WATCH_LAG_MS)))
      throw new Unreachable("the manager", "its watch lags behind its writes");
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await this.#following;
  }

  #start(): void {
    const wakeUp = () => {
      this.#wake?.();
      this.#wake = undefined;
    };
    this.#following ??= this.#view
      .follow(this.#stop.signal, () => {
        this.hasChanged = true;
        wakeUp();
      })
      .catch((error: unknown) => {
        this.#failure = error;
        wakeUp();
      });
  }
}
