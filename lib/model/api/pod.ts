import * as z from "zod";
import { stringMap } from "./meta.ts";
import { KUEUE, MARK } from "./names.ts";
import { requirement } from "./selector.ts";

// A template inside a custom resource is stored as it was written, so `cpu: 0.5` can arrive as a JSON number.
const amounts = z.record(z.string(), z.union([z.number(), z.string()]));
const requirements = z.looseObject({ requests: amounts.optional(), limits: amounts.optional() });

export const taint = z.object({
  key: z.string(),
  value: z.string().optional(),
  effect: z.string(),
  timeAdded: z.string().nullish(),
});
export type Taint = z.infer<typeof taint>;

export const toleration = z.object({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
  tolerationSeconds: z.int().optional(),
});
export type Toleration = z.infer<typeof toleration>;

export const nodeSelectorTerm = z.looseObject({
  matchExpressions: z.array(requirement).optional(),
  matchFields: z.array(requirement).optional(),
});
export type NodeSelectorTerm = z.infer<typeof nodeSelectorTerm>;

export const container = z.looseObject({
  name: z.string().optional(),
  restartPolicy: z.string().optional(),
  resources: requirements.optional(),
});
export type Container = z.infer<typeof container>;

const nodeAffinity = z.looseObject({
  requiredDuringSchedulingIgnoredDuringExecution: z
    .looseObject({ nodeSelectorTerms: z.array(nodeSelectorTerm) })
    .optional(),
});

/** The fields that Berth reads. All others pass through untouched. */
export const podSpec = z.looseObject({
  containers: z.array(container).default([]),
  initContainers: z.array(container).optional(),
  resources: requirements.optional(),
  overhead: amounts.optional(),
  nodeName: z.string().optional(),
  nodeSelector: stringMap.optional(),
  affinity: z.looseObject({ nodeAffinity: nodeAffinity.optional() }).optional(),
  tolerations: z.array(toleration).optional(),
  schedulingGates: z.array(z.object({ name: z.string() })).optional(),
  priorityClassName: z.string().optional(),
  runtimeClassName: z.string().optional(),
  schedulerName: z.string().optional(),
  serviceAccountName: z.string().optional(),
  resourceClaims: z.array(z.looseObject({ resourceClaimTemplateName: z.string().nullish() })).optional(),
});
export type PodSpec = z.infer<typeof podSpec>;

export const podTemplate = z.looseObject({
  metadata: z.looseObject({ labels: stringMap.optional(), annotations: stringMap.optional() }).optional(),
  spec: podSpec,
});
export type PodTemplate = z.infer<typeof podTemplate>;

export function tolerates(tolerations: readonly Toleration[], { key, value = "", effect }: Taint): boolean {
  return tolerations.some(
    (each) =>
      (!each.effect || each.effect === effect) &&
      (!each.key || each.key === key) &&
      (each.operator === "Exists" || (each.value ?? "") === value),
  );
}

/** The first taint that keeps these pods off a node. */
export function untoleratedTaint(taints: readonly Taint[], tolerations: readonly Toleration[]): Taint | undefined {
  return taints.find((each) => each.effect !== "PreferNoSchedule" && !tolerates(tolerations, each));
}

/** Whether Berth or Kueue has added a flavor's selectors to it. */
export function wasStarted({ metadata }: PodTemplate): boolean {
  return [MARK.workloadUid, KUEUE.podSet].some((key) => metadata?.labels?.[key] !== undefined);
}

export const hasGate = ({ spec }: PodTemplate, gate: string): boolean =>
  spec.schedulingGates?.some(({ name }) => name === gate) ?? false;

export const gatedBy = <T extends PodTemplate>(pod: T, name: string): T =>
  hasGate(pod, name)
    ? pod
    : { ...pod, spec: { ...pod.spec, schedulingGates: [...(pod.spec.schedulingGates ?? []), { name }] } };

/** Other controllers' gates stay. */
export function ungatedOf<T extends PodTemplate>(pod: T, ...gates: string[]): T {
  const others = pod.spec.schedulingGates?.filter(({ name }) => !gates.includes(name));
  if (others?.length === pod.spec.schedulingGates?.length) return pod;
  return { ...pod, spec: { ...pod.spec, schedulingGates: others?.length ? others : undefined } };
}
