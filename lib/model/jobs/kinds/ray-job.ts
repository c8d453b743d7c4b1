import * as z from "zod";
import { stringMap } from "../../api/meta.ts";
import { valueAt } from "../field-path.ts";
import type { JobKind, JobObject, PodGroup } from "../job-kind.ts";
import { specReader, statusText } from "./fields.ts";
import { clusterGroups, clusterRefusal, KUBERAY } from "./ray-cluster.ts";

const CLUSTER = ["spec", "rayClusterSpec"];
const WITHOUT_PODS = ["", "Suspended", "Complete", "Failed", "ValidationFailed"];

/** KubeRay's own figures. */
const SUBMITTER = {
  name: "ray-job-submitter",
  resources: { limits: { cpu: "1", memory: "1Gi" }, requests: { cpu: "500m", memory: "200Mi" } },
};

const specOf = specReader(
  z.object({
    submissionMode: z.string().default("K8sJobMode"),
    shutdownAfterJobFinishes: z.boolean().optional(),
    clusterSelector: stringMap.default({}),
  }),
);

function podGroups(job: JobObject): PodGroup[] {
  const { submissionMode, clusterSelector } = specOf(job);
  if (Object.keys(clusterSelector).length > 0) {
    throw new Error("spec.clusterSelector names a Ray cluster that no quota covers; use spec.rayClusterSpec alone");
  }
  if (!job.spec.rayClusterSpec) throw new Error("it has no spec.rayClusterSpec");
  const cluster = clusterGroups(job, CLUSTER, submissionMode === "SidecarMode" ? [SUBMITTER] : []);
  if (submissionMode !== "K8sJobMode") return cluster;
  const image = valueAt(job, [...CLUSTER, "headGroupSpec", "template", "spec", "containers", 0, "image"]);
  const defaultTemplate = { spec: { containers: [{ ...SUBMITTER, image }], restartPolicy: "Never" } };
  return [...cluster, { name: "submitter", count: 1, template: ["spec", "submitterPodTemplate"], defaultTemplate }];
}

export const rayJob: JobKind = {
  ...KUBERAY,
  kind: "RayJob",
  plural: "rayjobs",
  suspend: ["spec", "suspend"],
  podGroups,
  refusal: (job) =>
    specOf(job).shutdownAfterJobFinishes
      ? clusterRefusal(job, CLUSTER, podGroups(job))
      : "spec.shutdownAfterJobFinishes must be true, or its Ray cluster would outlive its quota",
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
