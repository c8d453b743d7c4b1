import * as z from "zod";
import { timestamp, toTimestamp } from "./meta.ts";

const MAX_MESSAGE = 8192;

export const condition = z.object({
  type: z.string(),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: timestamp,
  observedGeneration: z.int().optional(),
});
export type Condition = z.infer<typeof condition>;

export const conditions = z
  .array(condition)
  .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] });

interface WithConditions<C> {
  readonly status?: { readonly conditions?: readonly C[] | undefined } | undefined;
}

/** A condition without its time. */
export interface Verdict {
  readonly type: string;
  readonly holds: boolean;
  readonly reason: string;
  readonly message: string;
}

export function conditionOf<C extends { type: string }>(object: WithConditions<C>, type: string): C | undefined {
  return object.status?.conditions?.find((each) => each.type === type);
}

export function holds(object: WithConditions<{ type: string; status: string }>, type: string): boolean {
  return conditionOf(object, type)?.status === "True";
}

/** When the condition last turned true, if it holds now. */
export function heldSinceMs(object: WithConditions<Condition>, type: string): number | undefined {
  const found = conditionOf(object, type);
  return found?.status === "True" ? Date.parse(found.lastTransitionTime) : undefined;
}

/** Sets each verdict in a copy of `current`. A transition time moves only when the status does. */
export function withVerdicts(
  current: readonly Condition[] | undefined,
  verdicts: readonly Verdict[],
  nowMs: number,
  observedGeneration?: number,
): Condition[] {
  const byType = new Map(current?.map((each) => [each.type, each]));
  for (const { type, holds, reason, message } of verdicts) {
    const status = holds ? "True" : "False";
    const before = byType.get(type);
    byType.set(type, {
      type,
      status,
      reason,
      message: message.slice(0, MAX_MESSAGE),
      lastTransitionTime: before?.status === status ? before.lastTransitionTime : toTimestamp(nowMs),
      ...(observedGeneration === undefined ? {} : { observedGeneration }),
    });
  }
  return [...byType.values()];
}
