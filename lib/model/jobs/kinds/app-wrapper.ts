import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { groupOf, objectMeta, stringMap } from "../../api/meta.ts";
import { type PodTemplate, podSpec, podTemplate } from "../../api/pod.ts";
import type { Labels } from "../../api/selector.ts";
import { withValueAt } from "../field-path.ts";
import type { FieldPath, JobKind, JobObject, PodGroup } from "../job-kind.ts";
import { batchJob } from "./batch-job.ts";
import { count, pathOfField, readAt, specReader, statusText, trueCondition } from "./fields.ts";
import { jobSet } from "./job-set.ts";
import { pyTorchJob } from "./kubeflow.ts";
import { clusterGroups, rayCluster } from "./ray-cluster.ts";

const podSetInfo = podSpec
  .pick({ nodeSelector: true, tolerations: true, schedulingGates: true })
  .extend({ labels: stringMap.optional(), annotations: stringMap.optional() });
type PodSetInfo = z.infer<typeof podSetInfo>;

const component = z.object({
  template: z.object({
    apiVersion: z.string(),
    kind: z.string(),
    metadata: objectMeta.prefault({}),
    spec: z.record(z.string(), z.unknown()).default({}),
  }),
  podSets: z.array(z.object({ path: z.string(), replicas: count.default(1) })).default([]),
  podSetInfos: z.array(podSetInfo).default([]),
});
const specOf = specReader(z.object({ components: z.array(component) }));

type Pods = Pick<PodGroup, "count" | "template">;

const replicated = (wrapped: JobObject): Pods[] => [
  { count: readAt(wrapped, ["spec", "replicas"], count.default(1)), template: ["spec", "template"] },
];

/** The kinds whose pods the operator finds without being told. */
const INFERRED: Readonly<Record<string, (wrapped: JobObject) => readonly Pods[]>> = {
  "Pod.": () => [{ count: 1, template: [] }],
  "Deployment.apps": replicated,
  "StatefulSet.apps": replicated,
  "Job.batch": batchJob.podGroups,
  "JobSet.jobset.x-k8s.io": jobSet.podGroups,
  "PyTorchJob.kubeflow.org": pyTorchJob.podGroups,
  "RayCluster.ray.io": rayCluster.podGroups,
  "RayJob.ray.io": (wrapped) => clusterGroups(wrapped, ["spec", "rayClusterSpec"]),
};

/** Paths start at the component. What can be inferred goes before what is declared, which might be less. */
function podsIn({ template, podSets }: z.infer<typeof component>): Pods[] {
  const inferred = INFERRED[`${template.kind}.${groupOf(template.apiVersion)}`]?.(template).map((each) => ({
    count: each.count,
    template: ["template", ...each.template],
  }));
  const declared = podSets.map(({ path, replicas }) => ({ count: replicas, template: pathOfField(path) }));
  const order = ({ template: path }: Pods) => declared.findIndex((each) => isDeepStrictEqual(each.template, path));
  return inferred?.sort((a, b) => order(a) - order(b)) ?? declared;
}

const joined = <T>(own: readonly T[] = [], more: readonly T[] = []) => (more.length ? [...own, ...more] : undefined);

const withInfo = ({ metadata, spec }: PodTemplate, info: PodSetInfo = {}): PodTemplate => ({
  metadata: {
    labels: { ...metadata?.labels, ...info.labels },
    annotations: { ...metadata?.annotations, ...info.annotations },
  },
  spec: {
    ...spec,
    nodeSelector: { ...spec.nodeSelector, ...info.nodeSelector },
    tolerations: joined(spec.tolerations, info.tolerations) ?? spec.tolerations,
    schedulingGates: joined(spec.schedulingGates, info.schedulingGates) ?? spec.schedulingGates,
  },
});

const newKeys = (own: Labels = {}, all: Labels = {}) =>
  Object.fromEntries(Object.entries(all).filter(([key]) => !(key in own)));
const newItems = <T>(own: readonly T[] = [], all: readonly T[] = []) =>
  all.filter((item) => !own.some((each) => isDeepStrictEqual(each, item)));

const infoFor = (own: PodTemplate, { metadata, spec }: PodTemplate): PodSetInfo => ({
  labels: newKeys(own.metadata?.labels, metadata?.labels),
  annotations: newKeys(own.metadata?.annotations, metadata?.annotations),
  nodeSelector: newKeys(own.spec.nodeSelector, spec.nodeSelector),
  tolerations: newItems(own.spec.tolerations, spec.tolerations),
  schedulingGates: newItems(own.spec.schedulingGates, spec.schedulingGates),
});

function podGroups(job: JobObject): PodGroup[] {
  const groups = specOf(job).components.flatMap((each, at) =>
    podsIn(each).map((pods, index, all) => {
      const path: FieldPath = ["spec", "components", at, ...pods.template];
      const own = readAt(job, path, podTemplate);
      // The operator refuses an edit of a component, and wants an entry for each of its pod sets.
      function edit(object: JobObject, wanted: PodTemplate): JobObject {
        const known = specOf(object).components[at]?.podSetInfos ?? [];
        const infos = all.map((_, other) => (other === index ? infoFor(own, wanted) : (known[other] ?? {})));
        const placed = wanted.spec.affinity
          ? withValueAt(object, [...path, "spec", "affinity"], wanted.spec.affinity)
          : object;
        return withValueAt(placed, ["spec", "components", at, "podSetInfos"], infos);
      }
      return { count: pods.count, template: path, derived: { template: withInfo(own, each.podSetInfos[index]), edit } };
    }),
  );
  return groups.map((group, index) => ({ ...group, name: `component-${index}` }));
}

export const appWrapper: JobKind = {
  group: "workload.codeflare.dev",
  version: "v1beta2",
  kind: "AppWrapper",
  plural: "appwrappers",
  suspend: ["spec", "suspend"],
  managedBy: ["spec", "managedBy"],
  operator: "workload.codeflare.dev/appwrapper-controller",
  podGroups,
  outcome(job) {
    const phase = statusText(job, "phase");
    if (phase === "Succeeded") return { succeeded: true, message: "" };
    // A failed one keeps its pods for a while, to be looked at.
    const hasFailed = phase === "Failed" && !trueCondition(job, "ResourcesDeployed");
    return hasFailed ? { succeeded: false, message: trueCondition(job, "Unhealthy")?.message ?? "" } : undefined;
  },
  endedStatus: (_, { succeeded }) => ({ phase: succeeded ? "Succeeded" : "Failed" }),
  isActive: (job) => trueCondition(job, "QuotaReserved") !== undefined,
  arePodsReady: (job) => trueCondition(job, "PodsReady") !== undefined,
};
