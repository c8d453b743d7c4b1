import * as z from "zod";
import { type ResourceType, stringMap } from "../../api/meta.ts";
import { container, type PodTemplate, podTemplate } from "../../api/pod.ts";
import { valueAt, withValueAt } from "../field-path.ts";
import type { JobKind, JobObject, PodGroup } from "../job-kind.ts";
import { COMPLETION_INDEX, count, counter, endCondition, outcomeByCondition, specReader } from "./fields.ts";

const GROUP = { group: "trainer.kubeflow.org", version: "v1alpha1" };
const RUNTIMES: readonly [ResourceType, ResourceType] = [
  { ...GROUP, kind: "ClusterTrainingRuntime", plural: "clustertrainingruntimes", namespaced: false },
  { ...GROUP, kind: "TrainingRuntime", plural: "trainingruntimes", namespaced: true },
];

/** JSON: the pods of its runtime, as they were when the job last waited. */
const NOTE = "berth.dev/runtime";
const OWN_PATCH = "kueue.x-k8s.io/manager";
const STEP = "trainer.kubeflow.org/trainjob-ancestor-step";
/** The name of the container that trains, and under MPI of the Jobs that do. */
const NODE = "node";
const JOBS = ["template", "spec", "replicatedJobs"];
const PATCHED_JOBS = ["trainingRuntimeSpec", ...JOBS];

const replicatedJob = z.object({
  name: z.string(),
  replicas: count.default(1),
  template: z.object({
    metadata: z.object({ labels: stringMap.optional() }).optional(),
    spec: z.object({ parallelism: count.default(1), template: podTemplate }),
  }),
});
const mlPolicy = z.object({
  numNodes: count.optional(),
  mpi: z.object({ runLauncherAsNode: z.boolean().optional() }).optional(),
});
const note = z.object({ jobs: z.array(replicatedJob), mlPolicy: mlPolicy.optional() });

const specOf = specReader(
  z.object({
    runtimeRef: z.object({ name: z.string(), kind: z.string().optional() }),
    trainer: z
      .object({ numNodes: count.optional(), image: z.string().optional(), resourcesPerNode: container.shape.resources })
      .default({}),
    runtimePatches: z.array(z.looseObject({ manager: z.string() })).default([]),
  }),
);

const patchedJobs = z.array(z.looseObject({ name: z.string() })).catch([]);
const jobsIn = (patch: unknown) => patchedJobs.parse(valueAt(patch, PATCHED_JOBS));
const podPatch = podTemplate.partial().catch({});

/** Maps are merged and lists replaced. No patch can change what a pod requests. */
function patched(template: PodTemplate, { metadata, spec }: z.infer<typeof podPatch>): PodTemplate {
  const { containers: _containers, initContainers: _init, ...fields } = spec ?? {};
  const nodeSelector = spec?.nodeSelector
    ? { ...template.spec.nodeSelector, ...spec.nodeSelector }
    : template.spec.nodeSelector;
  return {
    metadata: {
      labels: { ...template.metadata?.labels, ...metadata?.labels },
      annotations: { ...template.metadata?.annotations, ...metadata?.annotations },
    },
    spec: { ...template.spec, ...fields, nodeSelector },
  };
}

function withOwnPatch(job: JobObject, name: string, { metadata, spec }: PodTemplate): JobObject {
  const { runtimePatches } = specOf(job);
  const own = runtimePatches.find(({ manager }) => manager === OWN_PATCH) ?? { manager: OWN_PATCH };
  const { nodeSelector, tolerations, schedulingGates, affinity } = spec;
  const template = { metadata, spec: { nodeSelector, tolerations, schedulingGates, affinity } };
  const jobs = [...jobsIn(own).filter((each) => each.name !== name), { name, template: { spec: { template } } }];
  const others = runtimePatches.filter((each) => each !== own);
  return withValueAt(job, ["spec", "runtimePatches"], [...others, withValueAt(own, PATCHED_JOBS, jobs)]);
}

function podGroups(job: JobObject): PodGroup[] {
  const { runtimeRef, trainer, runtimePatches } = specOf(job);
  const noted = job.metadata.annotations?.[NOTE];
  if (!noted)
    throw new Error(`its ${runtimeRef.kind ?? RUNTIMES[0].kind} ${runtimeRef.name} does not exist, or has no jobs`);
  const { jobs, mlPolicy: policy } = note.parse(JSON.parse(noted));
  const nodes = trainer.numNodes ?? policy?.numNodes ?? 1;
  const launcherTrains = policy?.mpi?.runLauncherAsNode === true;
  return jobs.map(({ name, replicas, template: { metadata, spec } }) => {
    const isTrainer = metadata?.labels?.[STEP] === "trainer";
    const hasNodes = policy?.mpi ? name === NODE : isTrainer;
    const trains = hasNodes || (isTrainer && launcherTrains);
    const containers = spec.template.spec.containers.map((each) =>
      trains && each.name === NODE
        ? { ...each, image: trainer.image ?? each.image, resources: trainer.resourcesPerNode ?? each.resources }
        : each,
    );
    const template = runtimePatches
      .flatMap((patch) => jobsIn(patch).filter((each) => each.name === name))
      .map((each) => podPatch.parse(valueAt(each, ["template", "spec", "template"])))
      .reduce(patched, { ...spec.template, spec: { ...spec.template.spec, containers } });
    return {
      name,
      count: hasNodes ? Math.max(1, nodes - Number(launcherTrains)) * replicas : spec.parallelism * replicas,
      template: ["spec", "runtimeRef"],
      derived: { template, edit: (object, wanted) => withOwnPatch(object, name, wanted) },
      ranks: { indexLabel: COMPLETION_INDEX },
    };
  });
}

const statusList = z.array(z.object({ active: counter, ready: counter, succeeded: counter })).catch([]);
const statusesOf = (job: JobObject) => statusList.parse(job.status?.jobsStatus);

export const trainJob: JobKind = {
  ...GROUP,
  kind: "TrainJob",
  plural: "trainjobs",
  suspend: ["spec", "suspend"],
  managedBy: ["spec", "managedBy"],
  operator: "trainer.kubeflow.org/trainjob-controller",
  runtime: {
    types: RUNTIMES,
    referenceIn(job) {
      const { name, kind } = specOf(job).runtimeRef;
      return { type: RUNTIMES.find((each) => each.kind === kind) ?? RUNTIMES[0], name };
    },
    note(job, runtime) {
      const noted = note.safeParse({ jobs: valueAt(runtime?.spec, JOBS), mlPolicy: runtime?.spec.mlPolicy }).data;
      return withValueAt(job, ["metadata", "annotations", NOTE], noted && JSON.stringify(noted));
    },
    isNoted: (job) => job.metadata.annotations?.[NOTE] !== undefined,
  },
  podGroups,
  outcome: (job) => outcomeByCondition(job, "Complete"),
  endedStatus: (_, outcome, now) => ({ conditions: [endCondition(outcome, "Complete", now)] }),
  isActive: (job) => statusesOf(job).some(({ active }) => active > 0),
  arePodsReady: (job) =>
    statusesOf(job).length > 0 && statusesOf(job).every(({ ready, succeeded }) => ready + succeeded > 0),
};
