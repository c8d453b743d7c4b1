import type { Workload, WorkloadSpec } from "../../model/api/kueue/workload.ts";
import { KUEUE } from "../../model/api/names.ts";
import { decisionsFor } from "../../scheduling/admission/decisions.ts";
import type { Decision } from "../../scheduling/admission/model.ts";
import { admissionStateOf } from "../../scheduling/admission/state.ts";
import type { Assessment } from "./assessment.ts";
import { identityOf } from "./jobs.ts";

/** Each try is a whole pass of the engine. */
const MOST_TRIES = 4;

/** Changes that its owner could make, each tried on the real engine and named only if it would let the job in. */
export function changesThatAdmit(
  { catalog }: Assessment,
  workloads: readonly Workload[],
  workload: Workload,
  nowMs: number,
): string[] {
  const { uid, namespace } = workload.metadata;
  const others = workloads.filter(({ metadata }) => metadata.uid !== uid);
  const outcomeWith = (spec: Partial<WorkloadSpec>): Decision | undefined => {
    const situation = admissionStateOf(
      catalog,
      [...others, { ...workload, spec: { ...workload.spec, ...spec } }],
      nowMs,
    );
    const decision = decisionsFor(catalog, situation).find(({ candidate }) => candidate.uid === uid);
    return decision?.kind === "wait" ? undefined : decision;
  };
  const jobs = (count: number) => (count === 1 ? "a job" : `${count} jobs`);
  const how = (decision: Decision) =>
    decision.kind === "preempt" ? `would start by preempting ${jobs(decision.victims.length)}` : "would start now";
  const { kind, name } = identityOf(workload);
  const job = `-n ${namespace} ${kind.toLowerCase()}/${name}`;
  const run = (command: string) => (kind === "Workload" ? "" : ` Run \`${command}\`.`);

  const advice: string[] = [];
  const current = catalog.queueOf(workload)?.name;
  const elsewhere = catalog.definitions.localQueues.filter(
    ({ metadata, spec }) => metadata.namespace === namespace && spec.clusterQueue !== current,
  );
  for (const { metadata } of elsewhere.slice(0, MOST_TRIES)) {
    const decision = outcomeWith({ queueName: metadata.name });
    const move = run(`kubectl label ${job} --overwrite ${KUEUE.queueName}=${metadata.name}`);
    if (decision) advice.push(`In LocalQueue ${metadata.name} it ${how(decision)}.${move}`);
  }
  const higher = catalog.definitions.priorityClasses
    .filter(({ value }) => value > (workload.spec.priority ?? 0))
    .sort((a, b) => a.value - b.value);
  for (const { metadata, value } of higher.filter((_, at) => at < MOST_TRIES - 1 || at === higher.length - 1)) {
    const decision = outcomeWith({ priority: value });
    if (!decision) continue;
    const raise = run(`berth prioritize ${job} --class ${metadata.name}`);
    advice.push(`With the priority class ${metadata.name} (${value}) it ${how(decision)}.${raise}`);
    break;
  }
  return advice;
}
