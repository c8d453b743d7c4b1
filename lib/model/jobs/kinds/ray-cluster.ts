import * as z from "zod";
import { KUEUE } from "../../api/names.ts";
import { type Container, container, type PodTemplate } from "../../api/pod.ts";
import { toNanos } from "../../api/quantity.ts";
import { valueAt } from "../field-path.ts";
import type { JobKind, JobObject, PodGroup } from "../job-kind.ts";
import { count, readAt, statusText, trueCondition } from "./fields.ts";

// KubeRay's own figures for the containers that it adds.
const REDIS_CLEANUP = { cpu: "200m", memory: "256Mi" };
const AUTOSCALER = { requests: { cpu: "500m", memory: "512Mi" }, limits: { cpu: "500m", memory: "512Mi" } };

const workerGroup = z.object({
  groupName: z.string(),
  replicas: count.default(1),
  minReplicas: count.nullish(),
  numOfHosts: count.default(1),
});

const clusterSpec = z.object({
  enableInTreeAutoscaling: z.boolean().optional(),
  autoscalerOptions: container.pick({ resources: true }).nullish(),
  gcsFaultToleranceOptions: z.unknown().optional(),
  workerGroupSpecs: z.array(workerGroup).default([]),
});

/** The pod that cleans Redis runs after the head has gone, so the head's quota must cover it. */
function coveringCleanup(ray: Container): Container {
  const requests = { ...ray.resources?.requests };
  for (const [resource, least] of Object.entries(REDIS_CLEANUP)) {
    if ((toNanos(requests[resource] ?? 0) ?? 0n) < (toNanos(least) ?? 0n)) requests[resource] = least;
  }
  return { ...ray, resources: { ...ray.resources, requests } };
}

/** The pods of the Ray cluster whose spec is at `path`. The operator adds `sidecars` to its head. */
export function clusterGroups(
  job: JobObject,
  path: readonly string[],
  sidecars: readonly Container[] = [],
): PodGroup[] {
  const spec = readAt(job, path, clusterSpec);
  const usesRedis =
    Boolean(spec.gcsFaultToleranceOptions) || job.metadata.annotations?.["ray.io/ft-enabled"]?.toLowerCase() === "true";
  const autoscaler = { name: "autoscaler", resources: spec.autoscalerOptions?.resources ?? AUTOSCALER };
  function asRun(template: PodTemplate): PodTemplate {
    const own = template.spec.containers.map((each, index) => (usesRedis && !index ? coveringCleanup(each) : each));
    const containers = [...own, ...(spec.enableInTreeAutoscaling ? [autoscaler] : []), ...sidecars];
    return { ...template, spec: { ...template.spec, containers } };
  }
  const workers = spec.workerGroupSpecs.map(({ groupName, replicas, numOfHosts }, index) => {
    const podsEach = Math.max(1, numOfHosts);
    return {
      name: groupName.toLowerCase(),
      count: replicas * podsEach,
      template: [...path, "workerGroupSpecs", index, "template"],
      scale: { field: [...path, "workerGroupSpecs", index, "replicas"], podsEach },
    };
  });
  return [{ name: "head", count: 1, template: [...path, "headGroupSpec", "template"], asRun }, ...workers];
}

export function clusterRefusal(job: JobObject, path: readonly string[], groups: readonly PodGroup[], mayScale = false) {
  const { enableInTreeAutoscaling, workerGroupSpecs } = readAt(job, path, clusterSpec);
  if (enableInTreeAutoscaling && !mayScale)
    return `${path.join(".")}.enableInTreeAutoscaling must be off, or its Ray cluster would outgrow its quota. Only a RayCluster with the annotation ${KUEUE.elasticJob} that runs where it was made may scale itself`;
  const grown = workerGroupSpecs.find(({ replicas, minReplicas }) => replicas < (minReplicas ?? 0));
  if (grown)
    return `its worker group ${grown.groupName} would run ${grown.minReplicas} replicas on quota for ${grown.replicas}; raise replicas to minReplicas`;
  const names = groups.map(({ name }) => name);
  const taken = names.find((name, index) => names.indexOf(name) !== index);
  return taken && `the name "${taken}" of a worker group is already taken; rename the group`;
}

export const KUBERAY = {
  group: "ray.io",
  version: "v1",
  managedBy: ["spec", "managedBy"],
  operator: "ray.io/kuberay-operator",
};

/** A copy's autoscaler would edit the copy, which Berth keeps at the size of the job on the manager. */
const mayScale = (job: JobObject): boolean =>
  job.metadata.annotations?.[KUEUE.elasticJob] === "true" && valueAt(job, KUBERAY.managedBy) !== KUEUE.multiKueue;

const isReady = (job: JobObject) => statusText(job, "state") === "ready";

export const rayCluster: JobKind = {
  ...KUBERAY,
  kind: "RayCluster",
  plural: "rayclusters",
  suspend: ["spec", "suspend"],
  isElastic: true,
  podGroups: (job) => clusterGroups(job, ["spec"]),
  refusal: (job) => clusterRefusal(job, ["spec"], rayCluster.podGroups(job), mayScale(job)),
  outcome: () => undefined,
  isActive: isReady,
  arePodsReady: isReady,
};

const SERVED = ["spec", "rayClusterConfig"];
const isServing = (job: JobObject) => trueCondition(job, "Ready") !== undefined;

export const rayService: JobKind = {
  ...KUBERAY,
  kind: "RayService",
  plural: "rayservices",
  suspend: [...SERVED, "suspend"],
  podGroups: (job) => clusterGroups(job, SERVED),
  refusal: (job) => clusterRefusal(job, SERVED, rayService.podGroups(job)),
  outcome: () => undefined,
  isActive: isServing,
  arePodsReady: isServing,
};
