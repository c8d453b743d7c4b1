import * as z from "zod";
import { stringMap } from "../../api/meta.ts";
import type { Container, PodTemplate } from "../../api/pod.ts";
import { toNanos } from "../../api/quantity.ts";
import { valueAt } from "../field-path.ts";
import type { JobKind, JobObject, PodGroup } from "../job-kind.ts";
import { count, specReader } from "./fields.ts";

const CLUSTER = ["spec", "rayClusterSpec"];
const HEAD_TEMPLATE = [...CLUSTER, "headGroupSpec", "template"];
const WITHOUT_PODS = ["", "Suspended", "Complete", "Failed", "ValidationFailed"];

// KubeRay's own figures for the containers that it adds.
const SUBMITTER = {
  name: "ray-job-submitter",
  resources: { limits: { cpu: "1", memory: "1Gi" }, requests: { cpu: "500m", memory: "200Mi" } },
};
const REDIS_CLEANUP = { cpu: "200m", memory: "256Mi" };

const workerGroup = z.object({
  groupName: z.string(),
  replicas: count.default(1),
  minReplicas: count.nullish(),
  numOfHosts: count.default(1),
});

const specOf = specReader(
  z.object({
    submissionMode: z.string().default("K8sJobMode"),
    shutdownAfterJobFinishes: z.boolean().optional(),
    clusterSelector: stringMap.default({}),
    rayClusterSpec: z
      .object({
        enableInTreeAutoscaling: z.boolean().optional(),
        gcsFaultToleranceOptions: z.unknown().optional(),
        workerGroupSpecs: z.array(workerGroup).default([]),
      })
      .optional(),
  }),
);

const text = z.string().catch("");
const statusText = (job: JobObject, ...path: string[]): string => text.parse(valueAt(job.status, path));

/** The pod that cleans Redis runs after the head has gone, so the head's quota must cover it. */
function coveringCleanup(ray: Container): Container {
  const requests = { ...ray.resources?.requests };
  for (const [resource, least] of Object.entries(REDIS_CLEANUP)) {
    if ((toNanos(requests[resource] ?? 0) ?? 0n) < (toNanos(least) ?? 0n)) requests[resource] = least;
  }
  return { ...ray, resources: { ...ray.resources, requests } };
}

function headAsRun(job: JobObject, template: PodTemplate): PodTemplate {
  const { submissionMode, rayClusterSpec } = specOf(job);
  const usesRedis =
    Boolean(rayClusterSpec?.gcsFaultToleranceOptions) ||
    job.metadata.annotations?.["ray.io/ft-enabled"]?.toLowerCase() === "true";
  const own = template.spec.containers.map((each, index) => (usesRedis && index === 0 ? coveringCleanup(each) : each));
  const containers = submissionMode === "SidecarMode" ? [...own, SUBMITTER] : own;
  return { ...template, spec: { ...template.spec, containers } };
}

function podGroups(job: JobObject): PodGroup[] {
  const { submissionMode, clusterSelector, rayClusterSpec } = specOf(job);
  if (Object.keys(clusterSelector).length > 0) {
    throw new Error("spec.clusterSelector names a Ray cluster that no quota covers; use spec.rayClusterSpec alone");
  }
  if (!rayClusterSpec) throw new Error("it has no spec.rayClusterSpec");
  const head = { name: "head", count: 1, template: HEAD_TEMPLATE, asRun: (own: PodTemplate) => headAsRun(job, own) };
  const workers = rayClusterSpec.workerGroupSpecs.map(({ groupName, replicas, numOfHosts }, index) => ({
    name: groupName.toLowerCase(),
    count: replicas * Math.max(1, numOfHosts),
    template: [...CLUSTER, "workerGroupSpecs", index, "template"],
  }));
  if (submissionMode !== "K8sJobMode") return [head, ...workers];
  const image = valueAt(job, [...HEAD_TEMPLATE, "spec", "containers", 0, "image"]);
  const defaultTemplate = { spec: { containers: [{ ...SUBMITTER, image }], restartPolicy: "Never" } };
  return [
    head,
    ...workers,
    { name: "submitter", count: 1, template: ["spec", "submitterPodTemplate"], defaultTemplate },
  ];
}

function refusal(job: JobObject): string | undefined {
  const { shutdownAfterJobFinishes, rayClusterSpec } = specOf(job);
  if (!shutdownAfterJobFinishes) {
    return "spec.shutdownAfterJobFinishes must be true, or its Ray cluster would outlive its quota";
  }
  if (rayClusterSpec?.enableInTreeAutoscaling) {
    return "spec.rayClusterSpec.enableInTreeAutoscaling must be off, or its Ray cluster would outgrow its quota";
  }
  const grown = rayClusterSpec?.workerGroupSpecs.find(({ replicas, minReplicas }) => replicas < (minReplicas ?? 0));
  if (grown) {
    return `its worker group ${grown.groupName} would run ${grown.minReplicas} replicas on quota for ${grown.replicas}; raise replicas to minReplicas`;
  }
  const names = podGroups(job).map(({ name }) => name);
  const taken = names.find((name, index) => names.indexOf(name) !== index);
  return taken && `the name "${taken}" of a worker group is already taken; rename the group`;
}

export const rayJob: JobKind = {
  group: "ray.io",
  version: "v1",
  kind: "RayJob",
  plural: "rayjobs",
  suspend: ["spec", "suspend"],
  managedBy: ["spec", "managedBy"],
  operator: "ray.io/kuberay-operator",
  podGroups,
  refusal,
  outcome(job) {
    if (!["Complete", "Failed", "ValidationFailed"].includes(statusText(job, "jobDeploymentStatus"))) return undefined;
    return { succeeded: statusText(job, "jobStatus") === "SUCCEEDED", message: statusText(job, "message") };
  },
  endedStatus: (_, { succeeded, message }, now) => ({
    jobDeploymentStatus: succeeded ? "Complete" : "Failed",
    jobStatus: succeeded ? "SUCCEEDED" : "FAILED",
    message,
    endTime: now,
  }),
  isActive: (job) => !WITHOUT_PODS.includes(statusText(job, "jobDeploymentStatus")),
  arePodsReady: (job) => statusText(job, "rayClusterStatus", "state") === "ready",
  // Here the TTL keeps the Ray cluster running after the job has ended.
  localFields: () => [["spec", "ttlSecondsAfterFinished"]],
};
