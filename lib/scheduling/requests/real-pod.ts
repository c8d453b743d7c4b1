import { isDeepStrictEqual } from "node:util";
import type { RuntimeClass } from "../../model/api/core.ts";
import { type PodSpec, podTemplate, type Toleration } from "../../model/api/pod.ts";
import { formatAmounts } from "../../model/api/quantity.ts";
import type { Workload } from "../../model/api/workload.ts";
import type { DryRun, PodAnswer, PodChanges } from "../../model/workload/pod-answers.ts";
import type { PodDemand } from "../admission/model.ts";
import { type Exact, larger, roundUp, toExact } from "./exact.ts";
import { podResources, totalRequests } from "./pod-resources.ts";

/** What quota, flavors and nodes see of a pod. */
export interface Pod extends Omit<PodDemand, "requested"> {
  readonly requests: Exact;
}

export const podOf = (spec: PodSpec, requests = totalRequests(podResources(spec))): Pod => ({
  requests,
  nodeSelector: spec.nodeSelector ?? {},
  nodeTerms: spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [],
  tolerations: spec.tolerations ?? [],
  hasOwnScheduler: Boolean(spec.schedulerName) && spec.schedulerName !== "default-scheduler",
});

export const withRuntimeClass = (pod: Pod, { scheduling }: Partial<RuntimeClass> = {}): Pod =>
  scheduling
    ? {
        ...pod,
        nodeSelector: { ...scheduling.nodeSelector, ...pod.nodeSelector },
        tolerations: [...pod.tolerations, ...(scheduling.tolerations ?? [])],
      }
    : pod;

/** Kubernetes gives these to every pod. They delay an eviction from a failed node, and open no node to it. */
const isGivenToAll = ({ key = "", tolerationSeconds }: Toleration): boolean =>
  tolerationSeconds !== undefined && /^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(key);

const storable = ({ requests, tolerations, ...rest }: Pod) => ({
  ...rest,
  nodeTerms: [...rest.nodeTerms],
  requests: formatAmounts(roundUp(requests)),
  tolerations: tolerations.filter((each) => !isGivenToAll(each)),
});

export const requestsOf = (spec: PodSpec): Record<string, string> => storable(podOf(spec)).requests;

function changesTo(written: PodSpec, made: PodSpec): PodChanges {
  const before = new Map(Object.entries(storable(podOf(written))));
  const after = Object.entries(storable(podOf(made)));
  return Object.fromEntries(after.filter(([field, value]) => !isDeepStrictEqual(value, before.get(field))));
}

/** One worker's dry runs, one for each pod set, as they are stored. */
export function answerOf({ spec }: Workload, dryRuns: readonly DryRun[]): PodAnswer {
  const refused = dryRuns.find((each) => each.kind === "refused");
  if (refused) return { refusal: refused.why };
  const pods = spec.podSets.map(({ template }, at) => {
    const [written, run] = [podTemplate.safeParse(template).data, dryRuns[at]];
    return written && run?.kind === "made" ? changesTo(written.spec, run.spec) : null;
  });
  return { pods };
}

export const withChanges = (written: Pod, changes: PodChanges): Pod => ({
  requests: larger(changes.requests ? toExact(changes.requests) : written.requests, toExact(changes.atLeast)),
  nodeSelector: changes.nodeSelector ?? written.nodeSelector,
  nodeTerms: changes.nodeTerms ?? written.nodeTerms,
  tolerations: changes.tolerations ?? written.tolerations,
  hasOwnScheduler: changes.hasOwnScheduler ?? written.hasOwnScheduler,
});

const union = <T>(first: readonly T[], second: readonly T[]): T[] => [
  ...first,
  ...second.filter((each) => !first.some((other) => isDeepStrictEqual(each, other))),
];

/** A pod that is as large as either, and may go wherever either may. */
export const eitherOf = (first: Pod, second: Pod): Pod => ({
  requests: larger(first.requests, second.requests),
  nodeSelector: Object.fromEntries(
    Object.entries(first.nodeSelector).filter(([key, value]) => second.nodeSelector[key] === value),
  ),
  nodeTerms: first.nodeTerms.length && second.nodeTerms.length ? union(first.nodeTerms, second.nodeTerms) : [],
  tolerations: union(first.tolerations, second.tolerations),
  hasOwnScheduler: first.hasOwnScheduler || second.hasOwnScheduler,
});
