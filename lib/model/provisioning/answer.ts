import { conditionOf, holds } from "../api/conditions.ts";
import type { ProvisioningSpec } from "../api/kueue.ts";
import { toTimestamp } from "../api/meta.ts";
import { CONSUMES_REQUEST, PROVISIONING_CLASS, type ProvisioningRequest } from "../api/provisioning.ts";
import type { CheckState, PodSetUpdate, Workload } from "../api/workload.ts";
import { withStatus } from "../workload/stored-state.ts";

type RetryStrategy = ProvisioningSpec["retryStrategy"];

/** What has come of one provisioning check. */
export type Answer = { readonly check: string; readonly message: string } & (
  | { readonly kind: "ready"; readonly updates?: readonly PodSetUpdate[] }
  | { readonly kind: "pending"; readonly sinceMs?: number }
  | { readonly kind: "failed"; readonly retry: RetryStrategy }
  /** The nodes that it provided were taken back. */
  | { readonly kind: "revoked" }
  /** No request can be made on this cluster. */
  | { readonly kind: "unavailable" }
);

/** One check's request on one cluster. */
export interface Asked {
  readonly check: string;
  readonly config: ProvisioningSpec;
  readonly podSets: readonly string[];
  /** The cluster, as users are shown it. */
  readonly where: string;
}

const MAX_WORDS_LENGTH = 1000;

function updatesFrom({ metadata, spec, status }: ProvisioningRequest, { config, podSets }: Asked): PodSetUpdate[] {
  const annotations = { [CONSUMES_REQUEST]: metadata.name, [PROVISIONING_CLASS]: spec.provisioningClassName };
  const details = new Map(Object.entries(status?.provisioningClassDetails ?? {}));
  const selected = (config.podSetUpdates?.nodeSelector ?? []).flatMap(({ key, valueFromProvisioningClassDetail }) => {
    const value = details.get(valueFromProvisioningClassDetail);
    return value === undefined ? [] : [[key, value] as const];
  });
  const nodeSelector = selected.length ? Object.fromEntries(selected) : undefined;
  return podSets.map((name) => ({ name, annotations, nodeSelector }));
}

/** Once the job is admitted its pods hold the room, so the end of the booking no longer matters. */
export function answerIn(request: ProvisioningRequest, asked: Asked, isAdmitted: boolean): Answer {
  const { check, config, where } = asked;
  const told = (what: string, type: string) => {
    const words = conditionOf(request, type)?.message.slice(0, MAX_WORDS_LENGTH);
    const sentence = `ProvisioningRequest ${request.metadata.name} on ${where} ${what}${words ? `: ${words}` : ""}`;
    return { check, message: sentence.replace(/\.?$/, ".") };
  };
  const retry = config.retryStrategy;
  if (holds(request, "Failed")) return { kind: "failed", retry, ...told("failed", "Failed") };
  if (holds(request, "CapacityRevoked")) return { kind: "revoked", ...told("lost its nodes", "CapacityRevoked") };
  if (holds(request, "BookingExpired") && !isAdmitted)
    return { kind: "failed", retry, ...told("expired before the job could start", "BookingExpired") };
  if (holds(request, "Provisioned"))
    return { kind: "ready", updates: updatesFrom(request, asked), ...told("is provisioned", "Provisioned") };
  const what = request.status?.conditions?.length ? "waits for nodes" : "has no answer from an autoscaler yet";
  return {
    kind: "pending",
    sinceMs: Date.parse(request.metadata.creationTimestamp ?? ""),
    ...told(what, "Provisioned"),
  };
}

/** The count of failures starts again after a success, and for a job that is resumed after its rejection. */
function stateAfter({ retryCount }: CheckState, answer: Answer): Pick<CheckState, "state"> & Partial<CheckState> {
  switch (answer.kind) {
    case "ready":
      return { state: "Ready", podSetUpdates: answer.updates && [...answer.updates] };
    case "pending":
    case "unavailable":
      return { state: "Pending", retryCount };
    case "revoked":
      return { state: "Rejected" };
    case "failed": {
      const { backoffLimitCount, backoffBaseSeconds, backoffMaxSeconds } = answer.retry;
      const earlier = retryCount ?? 0;
      const requeueAfterSeconds = Math.min(backoffMaxSeconds, backoffBaseSeconds * 2 ** Math.min(earlier, 31));
      return earlier < backoffLimitCount ? { state: "Retry", retryCount, requeueAfterSeconds } : { state: "Rejected" };
    }
  }
}

/** Admission evicts a Workload whose check is in `Retry`, and deactivates one whose check is `Rejected`. */
export function withAnswers(workload: Workload, answers: readonly Answer[], nowMs: number): Workload {
  if (!answers.length) return workload;
  const admissionChecks = workload.status?.admissionChecks?.map((check) => {
    const answer = answers.find((each) => each.check === check.name);
    if (!answer || check.state === "Retry" || check.state === "Rejected") return check;
    const next = stateAfter(check, answer);
    const lastTransitionTime = next.state === check.state ? check.lastTransitionTime : toTimestamp(nowMs);
    return { name: check.name, message: answer.message, lastTransitionTime, ...next };
  });
  return withStatus(workload, { admissionChecks });
}

/** The request that a Ready check has told the pods to claim. */
export const consumedBy = ({ podSetUpdates }: CheckState): string | undefined =>
  podSetUpdates?.map(({ annotations }) => annotations?.[CONSUMES_REQUEST]).find(Boolean);

export const consumesRequest = ({ status }: Workload): boolean => status?.admissionChecks?.some(consumedBy) ?? false;
