import { hash } from "node:crypto";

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
