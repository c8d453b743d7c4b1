import * as z from "zod";
import { conditions } from "../conditions.ts";
import { objectMeta as metadata } from "../meta.ts";
import { kueueKind } from "./group.ts";

const admissionCheck = z.object({
  metadata,
  spec: z.object({
    controllerName: z.string(),
    parameters: z.object({ apiGroup: z.string(), kind: z.string(), name: z.string() }).optional(),
  }),
  status: z.object({ conditions: conditions.optional() }).optional(),
});
export type AdmissionCheck = z.infer<typeof admissionCheck>;

export const admissionChecks = kueueKind("AdmissionCheck", "admissionchecks", "Cluster", admissionCheck);
