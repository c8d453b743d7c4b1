import * as z from "zod";
import { quantity } from "../quantity.ts";

const resourceQuota = z.object({
  name: z.string(),
  nominalQuota: quantity,
  borrowingLimit: quantity.optional(),
  lendingLimit: quantity.optional(),
});

export const resourceGroup = z.object({
  coveredResources: z.array(z.string()),
  flavors: z.array(z.object({ name: z.string(), resources: z.array(resourceQuota) })),
});
export type ResourceGroup = z.infer<typeof resourceGroup>;

export const fairSharing = z.object({ weight: quantity.default(1) });
export const fairSharingStatus = z.object({ weightedShare: z.number().meta({ type: "integer", format: "int64" }) });

export const stopPolicy = z.enum(["None", "Hold", "HoldAndDrain"]).default("None");
export type StopPolicy = z.infer<typeof stopPolicy>;

export const workloadCounts = {
  pendingWorkloads: z.int().optional(),
  reservingWorkloads: z.int().optional(),
  admittedWorkloads: z.int().optional(),
};
