import QuickLRU from "quick-lru";

const MAX_ENTRIES = 5000;

/** A rate with a burst. It is judged by the clock, as no timer runs in a frozen function. */
export class TokenBucket {
  readonly #perSecond: number;
  readonly #burst: number;
  #left: number;
  #countedAtMs = performance.now();

  constructor(perSecond: number, burst: number) {
    this.#perSecond = perSecond;
    this.#burst = burst;
    this.#left = burst;
  }

  get left(): number {
    const nowMs = performance.now();
    this.#left = Math.min(this.#burst, this.#left + ((nowMs - this.#countedAtMs) / 1000) * this.#perSecond);
    this.#countedAtMs = nowMs;
    return Math.floor(this.#left);
  }

  /** Spends nothing, and says so, if there is not enough. */
  spend(count = 1): boolean {
    const hasEnough = this.left >= count;
    if (hasEnough) this.#left -= count;
    return hasEnough;
  }
}

/** All that a warm function remembers. Whoever makes the manager's client passes it in. A key starts with what it is of. */
export class Cache {
  readonly #entries = new QuickLRU<string, { value: unknown }>({ maxSize: MAX_ENTRIES });
  readonly #buckets = new Map<string, TokenBucket>();
  readonly #loading = new Map<string, Promise<unknown>>();

  /**
   * The lifetime may depend on the value, so that a miss is forgotten sooner than a find. A failure is not remembered.
   * The jobs of a packed event ask together, so a caller first waits for a load that is under way.
   */
  async get<T>(key: string, lifetimeMs: number | ((value: T) => number), load: () => Promise<T>): Promise<T> {
    if (this.#loading.has(key)) await this.#loading.get(key);
    const known = this.#entries.get(key);
    if (known) return known.value as T;
    const loading = load().then((value) => {
      const maxAge = typeof lifetimeMs === "number" ? lifetimeMs : lifetimeMs(value);
      if (maxAge > 0) this.#entries.set(key, { value }, { maxAge });
      return value;
    });
    this.#loading.set(key, loading);
    return loading.finally(() => this.#loading.delete(key));
  }

  /** Gives what `put` has left and forgets it, so that it has one user at a time. */
  take<T>(key: string): T | undefined {
    const known = this.#entries.get(key);
    this.forget(key);
    return known?.value as T | undefined;
  }

  put(key: string, value: unknown): void {
    this.#entries.set(key, { value });
  }

  forget(key: string): void {
    this.#entries.delete(key);
    this.#loading.delete(key);
  }

  /** Whether something that is limited to this rate may happen now. */
  allows(key: string, perSecond: number, burst: number): boolean {
    const bucket = this.#buckets.get(key) ?? new TokenBucket(perSecond, burst);
    this.#buckets.set(key, bucket);
    return bucket.spend();
  }
}
