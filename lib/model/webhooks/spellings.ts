import * as z from "zod";
import { KUEUE } from "../api/names.ts";

export type Spec = Readonly<Record<string, unknown>>;

/** One setting that v1beta1 spells differently. All its fields stand directly under `spec`. */
export interface Respelling {
  readonly older: readonly string[];
  readonly current: string;
  /** The value of `current` that the older fields mean. Undefined if they say nothing. */
  forward(spec: Spec): unknown;
  /** The older fields that mean `value`. None if they cannot express it. */
  backward(value: unknown): Spec;
}

const fields = z.record(z.string(), z.unknown());

/** The schema has not been checked when a mutating webhook runs, so anything may stand anywhere. */
export const fieldsOf = (value: unknown): Spec => fields.safeParse(value).data ?? {};

const cohort: Respelling = {
  older: ["cohort"],
  current: "cohortName",
  forward: (spec) => spec.cohort,
  backward: (value) => ({ cohort: value }),
};

const onEveryFlavor = z.object({
  admissionChecks: z.array(z.object({ name: z.string(), onFlavors: z.tuple([]).optional() })),
});

const admissionChecks: Respelling = {
  older: ["admissionChecks"],
  current: "admissionChecksStrategy",
  forward({ admissionChecks: names }) {
    if (!Array.isArray(names) || !names.length) return undefined;
    return { admissionChecks: [...new Set(names)].map((name) => ({ name })) };
  },
  backward: (value) => ({
    admissionChecks: onEveryFlavor.safeParse(value).data?.admissionChecks.map(({ name }) => name),
  }),
};

const PRIORITY_SOURCES = [
  { source: `${KUEUE.group}/workloadpriorityclass`, group: KUEUE.group, kind: "WorkloadPriorityClass" },
  { source: "scheduling.k8s.io/priorityclass", group: "scheduling.k8s.io", kind: "PriorityClass" },
];

const priorityClass: Respelling = {
  older: ["priorityClassName", "priorityClassSource"],
  current: "priorityClassRef",
  // As in Kueue, a name without a source refers to nothing.
  forward({ priorityClassName: name, priorityClassSource }) {
    const found = PRIORITY_SOURCES.find(({ source }) => source === priorityClassSource);
    return found && name ? { group: found.group, kind: found.kind, name } : undefined;
  },
  backward(value) {
    const reference = fieldsOf(value);
    const found = PRIORITY_SOURCES.find(({ kind }) => kind === reference.kind);
    return found ? { priorityClassName: reference.name, priorityClassSource: found.source } : {};
  },
};

function sourceIn({ kubeConfig, clusterProfileRef }: Spec): Spec {
  return { ...(kubeConfig ? { kubeConfig } : {}), ...(clusterProfileRef ? { clusterProfileRef } : {}) };
}

const clusterSource: Respelling = {
  older: ["kubeConfig", "clusterProfileRef"],
  current: "clusterSource",
  forward: (spec) => (spec.kubeConfig || spec.clusterProfileRef ? sourceIn(spec) : undefined),
  backward: (value) => sourceIn(fieldsOf(value)),
};

export const RESPELLINGS: ReadonlyMap<string, readonly Respelling[]> = new Map([
  ["ClusterQueue", [cohort, admissionChecks]],
  ["Workload", [priorityClass]],
  ["MultiKueueCluster", [clusterSource]],
]);

/** The fields of a ClusterQueue's `flavorFungibility`, each with its v1beta1 word for MayStopSearch. */
export const OLDER_WORDS = { whenCanBorrow: "Borrow", whenCanPreempt: "Preempt" };
