import type { Workload } from "../../model/api/workload.ts";
import { holdsQuota } from "../../model/workload/phase.ts";
import { stored, withStatus } from "../../model/workload/stored-state.ts";
import { waiting, withChecksReset } from "../../model/workload/transitions.ts";
import type { Remote } from "./remotes.ts";
import type { Work } from "./survey.ts";

/** Where a Workload is when its controller has stopped. `leftovers` are of no use to it. */
export type Placement =
  /** It waits, has finished, or runs on the manager. */
  | { readonly kind: "elsewhere"; readonly leftovers: readonly Remote[] }
  /** It holds quota for a worker, and nothing of it has started. */
  | { readonly kind: "unplaced"; readonly leftovers: readonly Remote[] }
  | {
      readonly kind: "placed";
      readonly cluster: string;
      readonly own: readonly Remote[];
      readonly leftovers: readonly Remote[];
    }
  /** It runs, or may run, on a worker that could not be read. */
  | { readonly kind: "unknown"; readonly cluster: string };

export const dispatchCheckOf = ({ status }: Workload, names: ReadonlySet<string>): string | undefined =>
  status?.admissionChecks?.find(({ name }) => names.has(name))?.name;

export function placementOf(workload: Workload, { remotes, dispatchChecks }: Work, by: "Kueue" | "Berth"): Placement {
  // MultiKueue starts a copy before it records the claim. Berth claims first.
  const startsBeforeClaim = by === "Kueue";
  const found = remotes.of(workload);
  const { clusterName, nominatedClusterNames } = workload.status ?? {};
  if (!holdsQuota(workload) || !(clusterName ?? dispatchCheckOf(workload, dispatchChecks)))
    return { kind: "elsewhere", leftovers: found };

  const started = startsBeforeClaim ? found.find(({ role }) => role === "copy") : undefined;
  const cluster = clusterName ?? started?.worker.name;
  if (cluster === undefined) {
    const hidden = [...remotes.unreached.keys()].find((name) => nominatedClusterNames?.includes(name) ?? true);
    return hidden && startsBeforeClaim ? { kind: "unknown", cluster: hidden } : { kind: "unplaced", leftovers: found };
  }
  if (remotes.unreached.has(cluster)) return { kind: "unknown", cluster };
  const own = found.filter(({ worker }) => worker.name === cluster);
  // Two MultiKueueClusters may reach one API server, so the same object may be found under another name.
  const leftovers = found.filter(({ object }) => !own.some((each) => each.object.metadata.uid === object.metadata.uid));
  return { kind: "placed", cluster, own, leftovers };
}

/** Back in its queue, in its old place. It is no eviction, since nothing had started. */
export function unreserved(workload: Workload, message: string, nowMs: number): Workload {
  const reset = withChecksReset(stored.reservation.write(workload, undefined, nowMs), nowMs);
  const emptied = withStatus(reset, { admission: undefined, nominatedClusterNames: undefined });
  return waiting(emptied, "Pending", { code: "Unrecorded", message }, nowMs);
}
