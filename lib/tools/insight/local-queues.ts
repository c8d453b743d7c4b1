import { conditionOf } from "../../model/api/conditions.ts";
import type { LocalQueue } from "../../model/api/kueue/local-queue.ts";

/** What a namespace's own users can see of a queue. */
export interface LocalQueueReport {
  readonly namespace: string;
  readonly name: string;
  readonly clusterQueue: string | undefined;
  readonly active: boolean;
  readonly reason: string;
  readonly message: string;
  readonly pending: number;
  readonly reserving: number;
  readonly admitted: number;
  readonly reserved: readonly { readonly flavor: string; readonly resource: string; readonly amount: string }[];
}

export function localQueueReport(queue: LocalQueue): LocalQueueReport {
  const { metadata, spec, status } = queue;
  const active = conditionOf(queue, "Active");
  return {
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    clusterQueue: spec.clusterQueue,
    active: active?.status === "True",
    reason: active?.reason ?? "Unknown",
    message: active?.message ?? "Admission has not looked at it yet.",
    pending: status?.pendingWorkloads ?? 0,
    reserving: status?.reservingWorkloads ?? 0,
    admitted: status?.admittedWorkloads ?? 0,
    reserved: (status?.flavorsReservation ?? []).flatMap(({ name: flavor, resources }) =>
      resources.map(({ name, total = 0 }) => ({ flavor, resource: name, amount: String(total) })),
    ),
  };
}
