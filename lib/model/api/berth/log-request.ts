import * as z from "zod";
import { objectMeta as metadata, type ObjectMeta } from "../meta.ts";
import { berthKind } from "./group.ts";

export const LOG_REQUEST_LIFETIME_MS = 5 * 60_000;

const logRequest = z.object({
  metadata,
  spec: z.object({
    workloadUid: z.string().max(64).describe("The UID of a Workload in this namespace, whose pods may be read."),
    keyHash: z
      .string()
      .regex(/^[0-9a-f]{64}$/)
      .describe("The SHA-256 of a random key, in hex. Whoever shows the key may read."),
  }),
});
export type LogRequest = z.infer<typeof logRequest>;

export const logRequests = berthKind("LogRequest", "logrequests", "Namespaced", logRequest);

export const hasExpired = ({ creationTimestamp }: ObjectMeta, nowMs: number): boolean =>
  !(nowMs < Date.parse(creationTimestamp ?? "") + LOG_REQUEST_LIFETIME_MS);
