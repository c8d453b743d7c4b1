import * as z from "zod";
import { objectMeta as metadata } from "../meta.ts";
import { kueueKind } from "./group.ts";

const workloadPriorityClass = z.object({ metadata, value: z.int(), description: z.string().optional() });
export type WorkloadPriorityClass = z.infer<typeof workloadPriorityClass>;

export const workloadPriorityClasses = kueueKind(
  "WorkloadPriorityClass",
  "workloadpriorityclasses",
  "Cluster",
  workloadPriorityClass,
);
