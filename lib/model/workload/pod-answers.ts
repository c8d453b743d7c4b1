import * as z from "zod";
import { contentDigestOf, stringMap } from "../api/meta.ts";
import { nodeSelectorTerm, type PodSpec, toleration } from "../api/pod.ts";
import type { Workload } from "../api/workload.ts";
import { valueAt } from "../jobs/field-path.ts";

// What workers have said of a Workload's pods, in answer to dry runs.

export type DryRun =
  | { readonly kind: "made"; readonly spec: PodSpec }
  | { readonly kind: "refused"; readonly why: string }
  | { readonly kind: "unknown" };

/** Only what differs from the template. Each field replaces the template's. */
const podChanges = z.object({
  requests: stringMap.optional(),
  nodeSelector: stringMap.optional(),
  nodeTerms: z.array(nodeSelectorTerm).optional(),
  tolerations: z.array(toleration).optional(),
  hasOwnScheduler: z.boolean().optional(),
  /** The requests of a copy's pod that came out larger still, as a flavor's selectors can make it. */
  atLeast: stringMap.optional(),
});
export type PodChanges = z.infer<typeof podChanges>;

/** `pods` has an entry for each pod set. Where that is null or absent, the worker could not say. */
const podAnswer = z.object({ refusal: z.string().optional(), pods: z.array(podChanges.nullable()).optional() });
export type PodAnswer = z.infer<typeof podAnswer>;

/** By worker. */
export type PodAnswers = ReadonlyMap<string, PodAnswer>;

/** `of` is the digest of the templates that were asked about. Workers that agree share an entry. */
export const storedAnswers = z.object({
  of: z.string(),
  answers: z.array(podAnswer.extend({ on: z.array(z.string()) })),
});

const POD_FIELDS = ["resources", "overhead", "runtimeClassName", "schedulerName", "nodeSelector", "tolerations"];

/** Covers what an answer is stored relative to, and no more, so that like jobs have equal annotations. */
export const templatesDigestOf = ({ spec }: Workload): string =>
  contentDigestOf(
    spec.podSets.map(({ name, template: { spec: pod } }) => [
      name,
      ...["containers", "initContainers"].map((list) =>
        [valueAt(pod, [list]) ?? []].flat().map((each) => valueAt(each, ["resources"])),
      ),
      ...POD_FIELDS.map((field) => valueAt(pod, [field])),
      valueAt(pod, ["affinity", "nodeAffinity"]),
    ]),
  );

/** A worker that cannot say now is taken at its earlier word about a pod, but not about a refusal. */
export function updatedAnswer(earlier: PodAnswer | undefined, fresh: PodAnswer): PodAnswer {
  const pods = fresh.pods?.map((pod, at) => {
    const before = earlier?.pods?.[at] ?? null;
    return pod && before?.atLeast ? { atLeast: before.atLeast, ...pod } : (pod ?? before);
  });
  return pods ? { pods } : fresh;
}
