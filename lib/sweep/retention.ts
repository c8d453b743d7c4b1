import { conditionOf } from "../api/conditions.ts";
import type { Configuration } from "../api/configuration.ts";
import { type Workload, workloads } from "../api/kueue/workload.ts";
import { controllerOf, isBeingDeleted, type ObjectMeta } from "../api/meta.ts";
import { MARK } from "../api/names.ts";
import { holdsQuota, isFinished } from "../api/workload-state.ts";
import { kindOfOwner } from "../jobs/kinds.ts";
import type { Target } from "../kube/client.ts";
import type { Location } from "../kube/paths.ts";
import type { Inventory } from "./inventory.ts";

export interface Expired {
  readonly location: Location;
  readonly target: Target;
}

const ageMs = (workload: Workload, type: string, nowMs: number) =>
  nowMs - Date.parse(conditionOf(workload, type)?.lastTransitionTime ?? "");

/** Its job goes too, or the job would get a new Workload and run again. */
function withItsJob(workload: Workload): Expired {
  const owner = controllerOf(workload);
  const kind = kindOfOwner(owner);
  if (!owner || !kind) return { location: workloads, target: workload.metadata };
  return { location: kind, target: { namespace: workload.metadata.namespace, name: owner.name, uid: owner.uid } };
}

/** What `objectRetentionPolicies` says to delete by now. A Workload that a user deactivated is never among it. */
export function expired(
  { unfinished, finished }: Inventory,
  { objectRetentionPolicies }: Configuration,
  nowMs: number,
): Expired[] {
  const { afterFinished = Number.POSITIVE_INFINITY, afterDeactivatedByKueue = Number.POSITIVE_INFINITY } =
    objectRetentionPolicies.workloads;
  const live = unfinished.filter((each) => !isBeingDeleted(each) && !holdsQuota(each));
  const labelledLongAgo = ({ labels }: ObjectMeta) => nowMs - Number(labels?.[MARK.finished]) * 1000 >= afterFinished;
  const old = live.filter((each) => isFinished(each) && ageMs(each, "Finished", nowMs) >= afterFinished);
  const abandoned = live.filter((each) => {
    const wasDeactivated = !each.spec.active && conditionOf(each, "Evicted")?.reason.startsWith("DeactivatedDueTo");
    return wasDeactivated && ageMs(each, "Evicted", nowMs) >= afterDeactivatedByKueue;
  });
  const targets = [...finished.filter(labelledLongAgo), ...old.map(({ metadata }) => metadata)];
  return [...targets.map((target) => ({ location: workloads, target })), ...abandoned.map(withItsJob)];
}
