import * as z from "zod";
import { toMilliseconds } from "./duration.ts";

// Apart from `duration.ts`, which the command loads before it knows whether it needs zod.

/** Reads a duration and gives milliseconds. */
export const duration = z.union([z.string(), z.literal(0)]).transform((value, context) => {
  const milliseconds = toMilliseconds(String(value));
  if (milliseconds !== undefined) return milliseconds;
  context.addIssue(`${JSON.stringify(value)} is not a duration. Write one such as 90s, 15m or 1h30m.`);
  return z.NEVER;
});
