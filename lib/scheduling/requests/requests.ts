import type { ResourceRules } from "../../model/api/configuration.ts";
import type { LimitRange, RuntimeClass } from "../../model/api/core.ts";
import { deviceResource } from "../../model/api/devices.ts";
import { type PodSpec, podTemplate } from "../../model/api/pod.ts";
import { describeProblems } from "../../model/api/problems.ts";
import type { Amounts } from "../../model/api/quantity.ts";
import type { PodSet, Workload } from "../../model/api/workload.ts";
import { type DeviceCharge, devicesOf } from "../../model/jobs/claims.ts";
import { isElastic } from "../../model/jobs/elastic.ts";
import { topologyProblem, topologyRequestOf } from "../../model/topology/request.ts";
import type { PodAnswers } from "../../model/workload/pod-answers.ts";
import { stored } from "../../model/workload/stored-state.ts";
import type { PodDemand, PodSetDemand } from "../admission/model.ts";
import { chargeProblem, chargesFor } from "./charges.ts";
import { type Exact, larger, roundUp, toExact } from "./exact.ts";
import { limitProblem, mergeRanges } from "./limit-ranges.ts";
import { podResources, totalRequests } from "./pod-resources.ts";
import { eitherOf, type Pod, podOf, withChanges, withRuntimeClass } from "./real-pod.ts";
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

const demandOf = ({ requests, ...rest }: Pod): PodDemand => ({ requested: roundUp(requests), ...rest });

/** The pod on each worker that does not refuse it. `guess` stands in for one that could not say. */
function podsOnWorkers(answers: PodAnswers, at: number, spec: PodSpec, guess: Pod) {
  const written = podOf(spec);
  const groups = Map.groupBy(answers.keys(), (cluster) => answers.get(cluster));
  return [...groups].flatMap(([answer, clusters]) => {
    const changes = answer?.pods?.[at];
    return answer?.refusal ? [] : [{ clusters, pod: changes ? withChanges(written, changes) : guess }];
  });
}

/** A cluster's defaults and sidecars must not shut a job out of a queue that never rationed such a resource. Devices do. */
export function incidentalIn(charges: Exact, spec: PodSpec, rules: ResourceRules): string[] {
  const asked = chargesFor(podOf(spec).requests, rules);
  return ["cpu", "memory", "ephemeral-storage"].filter((resource) => charges.has(resource) && !asked.get(resource));
}

/** Quota counts devices under their mapped name, and nodes under their class's. */
function withDevices(demand: PodSetDemand, devices: readonly DeviceCharge[]): PodSetDemand {
  function plus(amounts: Amounts, nameOf: (device: DeviceCharge) => string): Amounts {
    const sums = { ...amounts };
    for (const each of devices) sums[nameOf(each)] = (sums[nameOf(each)] ?? 0n) + BigInt(each.count);
    return sums;
  }
  const onNode = <T extends PodDemand>(pod: T): T => ({
    ...pod,
    requested: plus(pod.requested, ({ className }) => deviceResource(className)),
  });
  const byCluster = demand.byCluster && new Map([...demand.byCluster].map(([name, pod]) => [name, onNode(pod)]));
  return { ...onNode(demand), byCluster, charged: plus(demand.charged, ({ resource }) => resource) };
}

function readPodSet(podSet: PodSet, at: number, workload: Workload, context: RequestContext) {
  const { limitRanges, runtimeClasses, rules } = context;
  const parsed = podTemplate.safeParse(podSet.template);
  const spec: PodSpec = parsed.data?.spec ?? { containers: [] };
  const ranges = mergeRanges(limitRanges);
  const runtimeClass = runtimeClasses.get(spec.runtimeClassName ?? "");
  const resources = podResources(spec, { ...ranges, overhead: toExact(runtimeClass?.overhead?.podFixed) });
  const guess = withRuntimeClass(podOf(spec, totalRequests(resources)), runtimeClass);
  const answers = stored.podAnswers.read(workload);
  const onWorkers = answers.size ? podsOnWorkers(answers, at, spec, guess) : [];
  const pods = onWorkers.length ? onWorkers.map(({ pod }) => pod) : [guess];
  const either = pods.reduce(eitherOf);
  const charges = pods.map(({ requests }) => chargesFor(requests, rules)).reduce(larger);
  const asks = demandOf(either);
  const demand: PodSetDemand = {
    name: podSet.name,
    ...countsOf(podSet, workload),
    ...asks,
    charged: charges === either.requests ? asks.requested : roundUp(charges),
    ...(onWorkers.length > 0 && {
      incidental: incidentalIn(charges, spec, rules),
      byCluster: new Map(
        onWorkers.flatMap(({ clusters, pod }) => {
          const shared = demandOf(pod);
          return clusters.map((cluster) => [cluster, shared]);
        }),
      ),
    }),
  };
  const devices = spec.resourceClaims?.length ? devicesOf(spec, stored.claims.read(workload), rules) : { charges: [] };
  // The manager's LimitRanges are only a guess at the workers'.
  const isJudged = answers.size > 0 && (!onWorkers.length || pods.some((pod) => pod !== guess));
  const problem = parsed.success
    ? (templateProblem(parsed.data) ??
      (isJudged ? undefined : limitProblem(resources, ranges)) ??
      chargeProblem(either.requests, rules) ??
      ("problem" in devices ? `${devices.problem}.` : undefined))
    : `its template is not a pod template (${describeProblems(parsed.error)}). Correct it and submit the job again.`;
  const whole = "charges" in devices && devices.charges.length ? withDevices(demand, devices.charges) : demand;
  return {
    podSet,
    demand: isElastic(workload) ? { ...whole, isElastic: true } : whole,
    problem: problem && `Pod set ${podSet.name} cannot be admitted: ${problem}`,
  };
}

/** What each pod set asks of quota and of nodes. Never throws. */
export function demandsOf(workload: Workload, context: RequestContext): Demands {
  const read = workload.spec.podSets.map((podSet, at) => readPodSet(podSet, at, workload, context));
  const badRequest = topologyProblem(workload.spec.podSets);
  const podSets = read.map(({ demand, podSet }) => {
    const topology = badRequest ? undefined : topologyRequestOf(podSet);
    return topology ? { ...demand, topology } : demand;
  });
  const problem = read.find((each) => each.problem)?.problem ?? (badRequest && `It cannot be admitted: ${badRequest}.`);
  return problem ? { podSets, problem } : { podSets };
}
