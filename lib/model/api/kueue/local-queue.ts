import * as z from "zod";
import { conditions } from "../conditions.ts";
import { objectMeta as metadata } from "../meta.ts";
import { quantity } from "../quantity.ts";
import { kueueKind } from "./group.ts";
import { fairSharing, stopPolicy, workloadCounts } from "./quota.ts";

const flavorUsage = z.object({
  name: z.string(),
  resources: z.array(z.object({ name: z.string(), total: quantity.optional() })),
});

const localQueueStatus = z.object({
  conditions: conditions.optional(),
  ...workloadCounts,
  flavorsReservation: z.array(flavorUsage).optional(),
  flavorsUsage: z.array(flavorUsage).optional(),
});
export type LocalQueueStatus = z.infer<typeof localQueueStatus>;

const localQueue = z.object({
  metadata,
  spec: z.object({ clusterQueue: z.string().optional(), stopPolicy, fairSharing: fairSharing.optional() }).prefault({}),
  status: localQueueStatus.optional(),
});
export type LocalQueue = z.infer<typeof localQueue>;

export const localQueues = kueueKind("LocalQueue", "localqueues", "Namespaced", localQueue);
