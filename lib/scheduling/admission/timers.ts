import { conditionOf, heldSinceMs, holds } from "../../model/api/conditions.ts";
import type { Configuration } from "../../model/api/configuration.ts";
import type { Workload } from "../../model/api/workload.ts";
import { refusalsEndMs } from "../../model/workload/phase.ts";

const NEVER = Number.POSITIVE_INFINITY;

/** When an admitted Workload has used up its `maximumExecutionTimeSeconds`, over all its runs. */
export function executionEndMs(workload: Workload): number {
  const limitSeconds = workload.spec.maximumExecutionTimeSeconds;
  const admittedAtMs = limitSeconds === undefined ? undefined : heldSinceMs(workload, "Admitted");
  if (limitSeconds === undefined || admittedAtMs === undefined) return NEVER;
  return admittedAtMs + (limitSeconds - (workload.status?.accumulatedPastExecutionTimeSeconds ?? 0)) * 1000;
}

/** When an admitted Workload has waited too long for its pods to be ready, or to be ready again. */
export function readinessEndMs(workload: Workload, { waitForPodsReady: rule }: Configuration): number {
  const ready = conditionOf(workload, "PodsReady");
  if (!rule.enable || ready?.status === "True") return NEVER;
  const admittedAtMs = heldSinceMs(workload, "Admitted");
  if (admittedAtMs === undefined) return NEVER;
  if (ready?.reason !== "WaitForRecovery") return admittedAtMs + (rule.timeout || NEVER);
  return Date.parse(ready.lastTransitionTime) + ((rule.recoveryTimeout ?? rule.timeout) || NEVER);
}

export function backoffEndMs({ status }: Workload): number | undefined {
  const requeueAt = status?.requeueState?.requeueAt;
  return requeueAt === undefined ? undefined : Date.parse(requeueAt);
}

/** The next moment at which the passing of time alone changes what is to be done with the Workload. */
export function nextTimerMs(workload: Workload, configuration: Configuration, nowMs: number): number {
  if (!workload.status) return NEVER;
  const moments = workload.status.admission
    ? holds(workload, "Evicted")
      ? []
      : [executionEndMs(workload), readinessEndMs(workload, configuration)]
    : [backoffEndMs(workload) ?? NEVER, refusalsEndMs(workload) ?? NEVER];
  return moments.reduce((soonest, atMs) => (atMs > nowMs && atMs < soonest ? atMs : soonest), NEVER);
}
