/** `Blocks` the move; `Stops` working after it; `Differs` after it. */
export type Effect = "Blocks" | "Stops" | "Differs";

export interface Finding {
  readonly effect: Effect;
  readonly object: string;
  readonly message: string;
}

const finding =
  (effect: Effect) =>
  (object: string, message: string): Finding => ({ effect, object, message });

export const blocks = finding("Blocks");
export const stops = finding("Stops");
export const differs = finding("Differs");

const ORDER: readonly Effect[] = ["Blocks", "Stops", "Differs"];

export const bySeverity = (findings: Iterable<Finding>): Finding[] =>
  [...findings].sort((a, b) => ORDER.indexOf(a.effect) - ORDER.indexOf(b.effect));

/** Tells the user of each step as it is taken. */
export type Progress = (message: string) => void;
