import { conditionOf } from "../api/conditions.ts";
import type { Workload } from "../api/kueue/workload.ts";

/** Why a Workload holds no quota. */
export type WaitReason = { readonly code: "Unexamined" } | { readonly code: "Unrecorded"; readonly message: string };

export function waitReasonOf(workload: Workload): WaitReason {
  const message = conditionOf(workload, "QuotaReserved")?.message;
  return message === undefined ? { code: "Unexamined" } : { code: "Unrecorded", message };
}
