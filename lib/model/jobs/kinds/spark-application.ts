import * as z from "zod";
import { stringMap } from "../../api/meta.ts";
import { container, type PodTemplate, podSpec, podTemplate } from "../../api/pod.ts";
import { withValueAt } from "../field-path.ts";
import type { JobKind, JobObject, PodGroup } from "../job-kind.ts";
import { count, specReader, statusText } from "./fields.ts";

// Spark makes the pods itself. These are its rules for what they request.
const MIN_OVERHEAD_MIB = 384;
const OVERHEAD_FACTOR = { jvm: 0.1, other: 0.4 };
const MIB_EACH = { "": 2 ** -20, k: 2 ** -10, m: 1, g: 2 ** 10, t: 2 ** 20, p: 2 ** 30 };
const DEFAULT_EXECUTORS = 2;

const role = podSpec.pick({ nodeSelector: true, tolerations: true, affinity: true, priorityClassName: true }).extend({
  instances: count.optional(),
  cores: count.optional(),
  coreRequest: z.string().optional(),
  memory: z.string().optional(),
  memoryOverhead: z.string().optional(),
  gpu: z.object({ name: z.string(), quantity: count }).optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  serviceAccount: z.string().optional(),
  sidecars: z.array(container).default([]),
  initContainers: z.array(container).default([]),
  template: podTemplate.partial().optional(),
});

const specOf = specReader(
  z.object({
    type: z.string().optional(),
    mode: z.string().default("cluster"),
    image: z.string().optional(),
    sparkConf: stringMap.default({}),
    memoryOverheadFactor: z.string().optional(),
    nodeSelector: stringMap.optional(),
    dynamicAllocation: z.object({ enabled: z.boolean().optional() }).optional(),
    driver: role.prefault({}),
    executor: role.prefault({}),
  }),
);
type Spec = ReturnType<typeof specOf>;
type Role = "driver" | "executor";

/** A size as the JVM spells it. */
function toMib(written: string, bareUnit: "" | "m" = "m"): number {
  const [, amount, unit] = /^(\d+)([kmgtp]?)(b?)$/.exec(written.trim().toLowerCase()) ?? [];
  const known = Object.entries(MIB_EACH).find(([each]) => each === (/\d$/.test(written) ? bareUnit : unit));
  if (!amount || !known) throw new Error(`"${written}" is not a size as Spark spells it, such as 512m or 2g`);
  return Math.floor(Number(amount) * known[1]);
}

function memoryMib(spec: Spec, name: Role): number {
  const setting = (key: string) => spec.sparkConf[`spark.${key}`];
  const heap = toMib(spec[name].memory ?? setting(`${name}.memory`) ?? "1g");
  const factor =
    setting(`${name}.memoryOverheadFactor`) ??
    spec.memoryOverheadFactor ??
    setting("kubernetes.memoryOverheadFactor") ??
    (spec.type === "Python" || spec.type === "R" ? OVERHEAD_FACTOR.other : OVERHEAD_FACTOR.jvm);
  const stated = spec[name].memoryOverhead ?? setting(`${name}.memoryOverhead`);
  const least = toMib(setting(`${name}.minMemoryOverhead`) ?? String(MIN_OVERHEAD_MIB));
  const overhead = stated ? toMib(stated) : Math.max(least, Math.floor(heap * Number(factor)));
  if (Number.isNaN(overhead)) throw new Error(`its memoryOverheadFactor "${factor}" is not a number`);
  if (name === "driver") return heap + overhead;
  const offHeap = setting("memory.offHeap.enabled") === "true" ? toMib(setting("memory.offHeap.size") ?? "0", "") : 0;
  return heap + overhead + offHeap + (spec.type === "Python" ? toMib(setting("executor.pyspark.memory") ?? "0") : 0);
}

/** The devices of `spark.ROLE.resource.NAME.amount`, which the pods request as `VENDOR/NAME`. */
function devicesIn({ sparkConf }: Spec, name: Role): [string, string][] {
  return Object.entries(sparkConf).flatMap(([key, amount]) => {
    const device = new RegExp(`^spark\\.${name}\\.resource\\.([^.]+)\\.amount$`).exec(key)?.[1];
    return device ? [[`${sparkConf[`spark.${name}.resource.${device}.vendor`]}/${device}`, amount]] : [];
  });
}

function templateOf(spec: Spec, name: Role): PodTemplate {
  const { template = {}, sidecars, initContainers, gpu, ...own } = spec[name];
  const mainName = `spark-kubernetes-${name}`;
  const written = template.spec?.containers ?? [];
  const main = written.find((each) => each.name === mainName);
  const cpu =
    own.coreRequest ??
    spec.sparkConf[`spark.kubernetes.${name}.request.cores`] ??
    String(own.cores ?? spec.sparkConf[`spark.${name}.cores`] ?? 1);
  const devices = Object.fromEntries([...devicesIn(spec, name), ...(gpu ? [[gpu.name, String(gpu.quantity)]] : [])]);
  const memory = `${memoryMib(spec, name)}Mi`;
  const resources = {
    requests: { ...main?.resources?.requests, cpu, memory, ...devices },
    limits: { ...main?.resources?.limits, memory, ...devices },
  };
  return {
    metadata: {
      labels: { ...template.metadata?.labels, ...own.labels },
      annotations: { ...template.metadata?.annotations, ...own.annotations },
    },
    spec: {
      ...template.spec,
      containers: [
        { image: spec.image, ...main, name: mainName, resources },
        ...written.filter((each) => each !== main),
        ...sidecars,
      ],
      initContainers: [...(template.spec?.initContainers ?? []), ...initContainers],
      nodeSelector: { ...template.spec?.nodeSelector, ...spec.nodeSelector, ...own.nodeSelector },
      tolerations: own.tolerations ?? template.spec?.tolerations,
      affinity: own.affinity ?? template.spec?.affinity,
      priorityClassName: own.priorityClassName ?? template.spec?.priorityClassName,
      serviceAccountName: own.serviceAccount ?? template.spec?.serviceAccountName,
    },
  };
}

/** The operator refuses a node selector at both levels, so one for the whole application goes down to the roles. */
function withPodFields(job: JobObject, name: Role, { metadata, spec }: PodTemplate): JobObject {
  const before = specOf(job);
  const other: Role = name === "driver" ? "executor" : "driver";
  const template = before[name].template ?? { spec: { containers: [{ name: `spark-kubernetes-${name}` }] } };
  const settings: (readonly [string[], unknown])[] = [
    [["nodeSelector"], undefined],
    [[other, "nodeSelector"], { ...before.nodeSelector, ...before[other].nodeSelector }],
    [[name, "nodeSelector"], spec.nodeSelector],
    [[name, "tolerations"], spec.tolerations],
    [[name, "labels"], metadata?.labels],
    [[name, "annotations"], metadata?.annotations],
  ];
  if (spec.schedulingGates || template.spec?.schedulingGates)
    settings.push([[name, "template"], withValueAt(template, ["spec", "schedulingGates"], spec.schedulingGates)]);
  return settings.reduce((next, [path, value]) => withValueAt(next, ["spec", ...path], value), job);
}

function executorsOf({ executor, sparkConf }: Spec): number {
  const instances = executor.instances ?? Number(sparkConf["spark.executor.instances"] ?? DEFAULT_EXECUTORS);
  if (!count.safeParse(instances).success) throw new Error("spark.executor.instances is not a whole number");
  return instances;
}

function podGroups(job: JobObject): PodGroup[] {
  const spec = specOf(job);
  const group = (name: Role, pods: number): PodGroup => ({
    name,
    count: pods,
    template: ["spec", name],
    derived: { template: templateOf(spec, name), edit: (object, wanted) => withPodFields(object, name, wanted) },
  });
  return [group("driver", 1), group("executor", executorsOf(spec))];
}

function refusal(job: JobObject): string | undefined {
  const { mode, dynamicAllocation, sparkConf } = specOf(job);
  if (mode !== "cluster") return "spec.mode must be cluster, or its driver would run outside its quota";
  const isDynamic = dynamicAllocation?.enabled || sparkConf["spark.dynamicAllocation.enabled"] === "true";
  return isDynamic ? "dynamic allocation must be off, or it would outgrow its quota" : undefined;
}

const stateOf = (job: JobObject) => statusText(job, "applicationState", "state");
const executorStates = z.record(z.string(), z.string()).catch({});

export const sparkApplication: JobKind = {
  group: "sparkoperator.k8s.io",
  version: "v1beta2",
  kind: "SparkApplication",
  plural: "sparkapplications",
  suspend: ["spec", "suspend"],
  podGroups,
  refusal,
  // The operator may try again after SUBMISSION_FAILED, and says FAILED once it gives up.
  outcome: (job) =>
    ["COMPLETED", "FAILED"].includes(stateOf(job))
      ? { succeeded: stateOf(job) === "COMPLETED", message: statusText(job, "applicationState", "errorMessage") }
      : undefined,
  isActive: (job) => ["SUBMITTED", "RUNNING"].includes(stateOf(job)),
  arePodsReady(job) {
    const states = Object.values(executorStates.parse(job.status?.executorState));
    const started = states.filter((state) => state === "RUNNING" || state === "COMPLETED");
    return stateOf(job) === "RUNNING" && started.length >= executorsOf(specOf(job));
  },
};
