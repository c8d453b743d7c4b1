import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Interceptors } from "../host/host.ts";
import type { Fate } from "./protocol.ts";
import { type Call, PASS, type Tap } from "./tap.ts";

/** Seeded chance. Each topic has a sequence of its own, so that what one draws does not depend on the others. */
export class Dice {
  readonly #seed: number;
  readonly #drawn = new Map<string, number>();
  readonly #countdowns = new Map<string, number>();

  constructor(seed: number) {
    this.#seed = seed;
  }

  /** A whole number from `lowest` to `highest`. */
  between(topic: string, lowest: number, highest: number): number {
    const turn = this.#drawn.get(topic) ?? 0;
    this.#drawn.set(topic, turn + 1);
    return lowest + (hash("sha1", `${this.#seed} ${topic} ${turn}`, "buffer").readUInt32BE() % (highest - lowest + 1));
  }

  /** True once in `meanGap` calls on average, and at least once in twice as many, so that a short run meets it too. */
  strikes(topic: string, meanGap: number): boolean {
    const left = this.#countdowns.get(topic) ?? this.between(topic, 1, Math.max(1, Math.round(2 * meanGap) - 1));
    if (left > 1) this.#countdowns.set(topic, left - 1);
    else this.#countdowns.delete(topic);
    return left === 1;
  }
}

/** Each fault, with the mean number of opportunities from one to the next, counted for each function apart. */
export const MEAN_GAPS = {
  drop: 100,
  duplicate: 50,
  delay: 50,
  reorder: 50,
  throttle: 30,
  "failed-put": 50,
  "cold-start": 400,
  skew: 2,
  kill: 2000,
  freeze: 2000,
  "lost-reply": 200,
  "late-write": 400,
  "409": 100,
  "410": 50,
  "429": 200,
  "5xx": 200,
};
export type Fault = keyof typeof MEAN_GAPS;

const MAX_SKEW_MS = 20_000;
const MAX_DELAY_MS = 5000;
const SERVER_ERRORS = [500, 502, 503, 504];

export interface InjectorOptions {
  readonly seed: number;
  /** The faults to inject, each with its mean gap. */
  readonly gaps: Readonly<Partial<Record<Fault, number>>>;
  /** For a frozen invocation or a late write. Over 12 s, another writer can take the admission Lease meanwhile. */
  readonly longestStallMs: number;
  /** Drops every event that a change hook publishes. */
  readonly dropsHooks: boolean;
  /** Changes the object that a request is for. A made-up 409 would claim that a version has moved when it has not. */
  touch(url: URL): Promise<unknown>;
}

/** Injects seeded faults into a host, from `start` to `stop`. */
export class Injector {
  /** How many of each were injected. */
  readonly counts: Record<string, number> = {};
  readonly interceptors: Interceptors;
  /** The functions that meet no fault. A deploy that fails is rolled back, so the installer is always among them. */
  readonly spared = new Set(["deploy-crds"]);
  /** Has the first word on each request. */
  overrule: ((call: Call) => Fate | undefined) | undefined;
  readonly #options: InjectorOptions;
  readonly #dice: Dice;
  /** For each function, an event that waits for the next one to overtake it. */
  readonly #heldBack = new Map<string, () => void>();
  #isActive = false;

  constructor(tap: Tap, options: InjectorOptions) {
    this.#options = options;
    this.#dice = new Dice(options.seed);
    tap.decide = (call) => this.overrule?.(call) ?? this.#fateOf(call);
    tap.skewMs = (name) => (this.#strikes("skew", name) ? this.#dice.between("skew", -MAX_SKEW_MS, MAX_SKEW_MS) : 0);
    this.interceptors = {
      preload: tap.preload,
      deliver: (target, _, proceed) => this.#deliver(target, proceed),
      throttle: (name) => this.#strikes("throttle", name),
      reuse: (name) => !this.#strikes("cold-start", name),
      put: (caller, _, proceed) => {
        if (this.#strikes("failed-put", caller)) return false;
        if (this.#isActive && options.dropsHooks && caller === "notify") this.count("dropped-hook");
        else proceed();
        return true;
      },
    };
  }

  start(): void {
    this.#isActive = true;
  }

  stop(): void {
    this.#isActive = false;
  }

  count(name: string): void {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  #strikes(fault: Fault, functionName: string): boolean {
    const gap = this.#options.gaps[fault];
    if (!this.#isActive || gap === undefined || this.spared.has(functionName)) return false;
    const strikes = this.#dice.strikes(`${fault} ${functionName}`, gap);
    if (strikes) this.count(fault);
    return strikes;
  }

  #pause(topic: string, longestMs: number): Promise<void> {
    return sleep(this.#dice.between(topic, 100, longestMs), undefined, { ref: false });
  }

  async #deliver(target: string, proceed: () => Promise<void>): Promise<void> {
    if (this.#strikes("drop", target)) return;
    if (this.#strikes("duplicate", target)) void proceed();
    if (this.#strikes("delay", target)) await this.#pause("delay", MAX_DELAY_MS);
    const overtaken = this.#heldBack.get(target);
    this.#heldBack.delete(target);
    if (!overtaken && this.#strikes("reorder", target)) {
      const next = new Promise<void>((release) => this.#heldBack.set(target, release));
      await Promise.race([next, sleep(MAX_DELAY_MS, undefined, { ref: false })]);
    }
    await proceed().finally(overtaken);
  }

  async #fateOf({ functionName, method, url, body, freeze }: Call): Promise<Fate> {
    const strikes = (fault: Fault) => this.#strikes(fault, functionName);
    const dice = this.#dice;
    const { longestStallMs } = this.#options;
    if (strikes("kill")) return { kind: dice.between("kill", 0, 1) ? "killBefore" : "killAfter" };
    if (strikes("freeze")) await freeze(this.#pause("freeze", longestStallMs));
    if (strikes("429")) return { kind: "refuse", status: 429 };
    if (strikes("5xx")) return { kind: "refuse", status: SERVER_ERRORS[dice.between("5xx", 0, 3)] ?? 500 };
    if (method === "GET") {
      const resumes = url.searchParams.has("watch") || url.searchParams.has("continue");
      return resumes && strikes("410") ? { kind: "refuse", status: 410 } : PASS;
    }
    if (url.pathname.endsWith("/events")) return PASS; // Nothing rests on a Kubernetes Event.
    if (strikes("lost-reply")) return { kind: "loseReply" };
    if (strikes("late-write")) return { kind: "landLate", afterMs: dice.between("late", 100, longestStallMs) };
    const isConditional = method !== "POST" && /"resourceVersion":"\d/.test(body);
    if (isConditional && strikes("409")) await this.#options.touch(url).catch(() => undefined);
    return PASS;
  }
}
