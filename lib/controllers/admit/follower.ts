import { Unreachable } from "../../clients/kube/errors.ts";
import type { KubeObject } from "../../model/api/meta.ts";
import type { ManagerView } from "./view.ts";

const LONGEST_WATCH_LAG_MS = 8000;

/** Lets the writer wait on its view. The watches open only when it first has to wait. */
export class Follower {
  readonly #view: ManagerView;
  readonly #stop = new AbortController();
  #following: Promise<void> | undefined;
  #failure: unknown;
  #wake: (() => void) | undefined;
  /** Whether the view has changed since this was last cleared. */
  hasNews = false;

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
    if (!(await this.until(allMoved, LONGEST_WATCH_LAG_MS)))
      throw new Unreachable("the manager", "its watch lags behind its writes");
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await this.#following;
  }

  #start(): void {
    const rouse = () => {
      this.#wake?.();
      this.#wake = undefined;
    };
    this.#following ??= this.#view
      .follow(this.#stop.signal, () => {
        this.hasNews = true;
        rouse();
      })
      .catch((error: unknown) => {
        this.#failure = error;
        rouse();
      });
  }
}
