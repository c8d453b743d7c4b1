import * as z from "zod";
import { objectMeta as metadata } from "../meta.ts";
import { kueueKind } from "./group.ts";
import { fairSharing, fairSharingStatus, resourceGroup } from "./quota.ts";

const cohort = z.object({
  metadata,
  spec: z
    .object({
      parentName: z.string().optional(),
      resourceGroups: z.array(resourceGroup).optional(),
      fairSharing: fairSharing.optional(),
    })
    .prefault({}),
  status: z.object({ fairSharing: fairSharingStatus.optional() }).optional(),
});
export type Cohort = z.infer<typeof cohort>;

export const cohorts = kueueKind("Cohort", "cohorts", "Cluster", cohort);
