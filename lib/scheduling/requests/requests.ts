import type { ResourceRules } from "../../model/api/configuration.ts";
import type { LimitRange, RuntimeClass } from "../../model/api/core.ts";
import { type PodSpec, podTemplate } from "../../model/api/pod.ts";
import { describeProblems } from "../../model/api/problems.ts";
import type { Amounts } from "../../model/api/quantity.ts";
import type { PodSet, Workload } from "../../model/api/workload.ts";
import { topologyProblem, topologyRequestOf } from "../../model/topology/request.ts";
import type { PodSetDemand } from "../admission/model.ts";
import { chargeProblem, chargesFor } from "./charges.ts";
import { roundUp, toExact } from "./exact.ts";
import { limitProblem, mergeRanges } from "./limit-ranges.ts";
import { podResources, totalRequests } from "./pod-resources.ts";
import { templateProblem } from "./template-problem.ts";

export interface RequestContext {
  /** Those of the Workload's namespace. */
  readonly limitRanges: readonly LimitRange[];
  readonly runtimeClasses: ReadonlyMap<string, RuntimeClass>;
  readonly rules: ResourceRules;
}

export interface Demands {
  /** A best effort, if there is a `problem`. */
  readonly podSets: PodSetDemand[];
  /** Why it cannot be admitted as it is written. */
  readonly problem?: string;
}

/** What one pod takes on a node. An amount that is no quantity counts as nothing. */
export const podRequests = (spec: PodSpec): Amounts => roundUp(totalRequests(podResources(spec)));

function countsOf({ name, count: full, minCount }: PodSet, { status }: Workload) {
  const reclaimable = status?.reclaimablePods?.find((each) => each.name === name)?.count ?? 0;
  const count = Math.max(0, full - Math.max(0, reclaimable));
  const fewest = Math.max(1, minCount ?? count);
  return { count, minCount: fewest < count ? fewest : undefined };
}

function readPodSet(podSet: PodSet, workload: Workload, { limitRanges, runtimeClasses, rules }: RequestContext) {
  const parsed = podTemplate.safeParse(podSet.template);
  const spec: PodSpec = parsed.data?.spec ?? { containers: [] };
  const ranges = mergeRanges(limitRanges);
  const overhead = toExact(runtimeClasses.get(spec.runtimeClassName ?? "")?.overhead?.podFixed);
  const pod = podResources(spec, { ...ranges, overhead });
  const requests = totalRequests(pod);
  const charges = chargesFor(requests, rules);
  const requested = roundUp(requests);
  const demand: PodSetDemand = {
    name: podSet.name,
    ...countsOf(podSet, workload),
    charged: charges === requests ? requested : roundUp(charges),
    requested,
    nodeSelector: spec.nodeSelector ?? {},
    nodeTerms: spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [],
    tolerations: spec.tolerations ?? [],
  };
  const problem = parsed.success
    ? (templateProblem(parsed.data) ?? limitProblem(pod, ranges) ?? chargeProblem(requests, rules))
    : `its template is not a pod template (${describeProblems(parsed.error)}). Correct it and submit the job again.`;
  return { podSet, demand, problem: problem && `Pod set ${podSet.name} cannot be admitted: ${problem}` };
}

/** What each pod set asks of quota and of nodes. Never throws. */
export function demandsOf(workload: Workload, context: RequestContext): Demands {
  const read = workload.spec.podSets.map((podSet) => readPodSet(podSet, workload, context));
  const badRequest = topologyProblem(workload.spec.podSets);
  const podSets = read.map(({ demand, podSet }) => {
    const topology = badRequest ? undefined : topologyRequestOf(podSet);
    return topology ? { ...demand, topology } : demand;
  });
  const problem = read.find((each) => each.problem)?.problem ?? (badRequest && `It cannot be admitted: ${badRequest}.`);
  return problem ? { podSets, problem } : { podSets };
}
