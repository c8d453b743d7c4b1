import { isDeepStrictEqual } from "node:util";
import type { ResourceRules } from "../../model/api/configuration.ts";
import { podTemplate } from "../../model/api/pod.ts";
import { formatAmount, toAmount } from "../../model/api/quantity.ts";
import type { Workload } from "../../model/api/workload.ts";
import { type DryRun, type PodAnswer, updatedAnswer } from "../../model/workload/pod-answers.ts";
import { chargesFor } from "./charges.ts";
import { roundUp, toExact } from "./exact.ts";
import { answerOf, requestsOf } from "./real-pod.ts";
import { incidentalIn } from "./requests.ts";

export interface Undercharge {
  readonly podSet: string;
  readonly resource: string;
  /** For all its pods. */
  readonly needed: string;
  readonly reserved: string;
}

/** Where the pods that a worker would make cost more than the Workload has reserved. `covered` are its queue's resources. */
export function underchargeOf(
  { spec, status }: Workload,
  dryRuns: readonly DryRun[],
  rules: ResourceRules,
  covered: readonly string[],
): Undercharge | undefined {
  for (const [at, { name: podSet, count: asked, template }] of spec.podSets.entries()) {
    const [run, written] = [dryRuns[at], podTemplate.safeParse(template).data];
    const granted = status?.admission?.podSetAssignments.find(({ name }) => name === podSet);
    if (run?.kind !== "made" || !written || !granted) continue;
    const charges = chargesFor(toExact(requestsOf(run.spec)), rules);
    const exempt = incidentalIn(charges, written.spec, rules).filter((resource) => !covered.includes(resource));
    for (const [resource, each] of Object.entries(roundUp(charges))) {
      const needed = each * BigInt(granted.count ?? asked);
      const reserved = toAmount(resource, granted.resourceUsage?.[resource] ?? 0);
      if (needed <= reserved || exempt.includes(resource)) continue;
      return { podSet, resource, needed: formatAmount(resource, needed), reserved: formatAmount(resource, reserved) };
    }
  }
  return undefined;
}

/** A worker's answer about the job as it was submitted, with the size of its copy's pods where that is another. */
export function answerWithCopy(
  workload: Workload,
  earlier: PodAnswer | undefined,
  submitted: readonly DryRun[],
  copied: readonly DryRun[],
): PodAnswer {
  const sizeOf = (run: DryRun | undefined) => (run?.kind === "made" ? requestsOf(run.spec) : undefined);
  const { pods } = updatedAnswer(earlier, answerOf(workload, submitted));
  return {
    pods: copied.map((run, at) => {
      const [atLeast, pod = null] = [sizeOf(run), pods?.[at]];
      return atLeast && !isDeepStrictEqual(atLeast, sizeOf(submitted[at])) ? { ...pod, atLeast } : pod;
    }),
  };
}
