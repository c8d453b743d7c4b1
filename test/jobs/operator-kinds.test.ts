import { describe, expect, test } from "vitest";
import { withoutLocalFields } from "../../lib/model/jobs/job.ts";
import { whyUnqueueable } from "../../lib/model/jobs/job-problems.ts";
import { OPERATOR_KINDS } from "../../lib/model/jobs/kinds/index.ts";
import { podSetsOf } from "../../lib/model/jobs/pod-sets.ts";

const template = (image, resources) => ({ spec: { containers: [{ name: "main", image, resources }] } });
const aJob = (name, spec, status, annotations) => ({
  kind: OPERATOR_KINDS.find(({ kind }) => kind === name),
  object: { metadata: { name: "train", annotations }, spec, status },
});
const role = (image, replicas) => ({ replicas, template: template(image) });
const replicated = (name, replicas, spec) => ({
  name,
  replicas,
  template: { spec: { ...spec, template: template(name) } },
});
const workers = (groupName, more) => ({ groupName, template: template(groupName), ...more });
const ray = (cluster, more) => ({
  shutdownAfterJobFinishes: true,
  rayClusterSpec: { headGroupSpec: { template: template("ray") }, ...cluster },
  ...more,
});
const holds = (type, status = "True") => ({ conditions: [{ type, status, message: "why" }] });

const SPECS = {
  JobSet: { replicatedJobs: [replicated("driver"), replicated("crew", 3, { parallelism: 4, completions: 2 })] },
  PyTorchJob: { pytorchReplicaSpecs: { Worker: role("w", 3), Master: role("m") } },
  TFJob: {
    tfReplicaSpecs: { Evaluator: role("e"), Worker: role("w", 0), PS: role("p", 2), Master: null, Chief: role("c") },
  },
  MPIJob: { mpiReplicaSpecs: { Worker: role("w", 2), Launcher: role("l", 1) } },
  RayJob: ray({
    workerGroupSpecs: [workers("Tpu", { replicas: 2, numOfHosts: 4 }), workers("small", { numOfHosts: 0 })],
  }),
};

test.each([
  ["JobSet", SPECS.JobSet, "driver 1 driver, crew 6 crew"],
  ["PyTorchJob", SPECS.PyTorchJob, "master 1 m, worker 3 w"],
  ["TFJob", SPECS.TFJob, "chief 1 c, ps 2 p, worker 0 w, evaluator 1 e"],
  ["MPIJob", SPECS.MPIJob, "launcher 1 l, worker 2 w"],
  ["RayJob", SPECS.RayJob, "head 1 ray, tpu 8 Tpu, small 1 small, submitter 1 ray"],
  ["RayJob", ray({}, { submitterPodTemplate: template("own") }), "head 1 ray, submitter 1 own"],
  ["RayJob", ray({}, { submissionMode: "HTTPMode" }), "head 1 ray"],
])("the pod sets of a %s, with count and image", (kind, spec, wanted) => {
  const job = aJob(kind, spec);
  expect(
    podSetsOf(job)
      .map(({ name, count, template }) => `${name} ${count} ${template.spec.containers[0].image}`)
      .join(", "),
  ).toBe(wanted);
  expect(whyUnqueueable(job)).toBeUndefined();
});

const running = { ...holds("Running"), replicaStatuses: { Worker: { active: 3 }, Master: {} } };
test.each([
  ["JobSet", { replicatedJobsStatus: [{ name: "crew", active: 3, ready: 3 }] }, "active"],
  [
    "JobSet",
    {
      replicatedJobsStatus: [
        { name: "crew", active: 3, ready: 3 },
        { name: "driver", succeeded: 1 },
      ],
    },
    "active ready",
  ],
  ["JobSet", holds("Completed"), "succeeded why"],
  ["JobSet", holds("Failed"), "failed why"],
  ["JobSet", holds("Failed", "False"), ""],
  ["PyTorchJob", running, "active ready"],
  ["TFJob", holds("Succeeded"), "succeeded why"],
  ["MPIJob", { conditions: [null, ...holds("Failed").conditions] }, "failed why"],
  ["RayJob", { jobDeploymentStatus: "Initializing" }, "active"],
  [
    "RayJob",
    { jobDeploymentStatus: "Running", jobStatus: "SUCCEEDED", rayClusterStatus: { state: "ready" } },
    "active ready",
  ],
  ["RayJob", { jobDeploymentStatus: "Suspending" }, "active"],
  ["RayJob", { jobDeploymentStatus: "Suspended" }, ""],
  ["RayJob", { jobDeploymentStatus: "Complete", jobStatus: "SUCCEEDED", message: "why" }, "succeeded why"],
  ["RayJob", { jobDeploymentStatus: "Complete", jobStatus: "STOPPED", message: "why" }, "failed why"],
  ["RayJob", { jobDeploymentStatus: "ValidationFailed", message: "why" }, "failed why"],
  ...Object.keys(SPECS).flatMap((kind) => [
    [kind, undefined, ""],
    [kind, { conditions: 1, replicaStatuses: [], replicatedJobsStatus: "x", jobDeploymentStatus: {} }, ""],
  ]),
])("a %s with the status %j is: %s", (name, status, wanted) => {
  const { kind, object } = aJob(name, SPECS[name], status);
  const outcome = kind.outcome(object);
  const words = [
    kind.isActive(object) && "active",
    kind.arePodsReady(object) && "ready",
    outcome && `${outcome.succeeded ? "succeeded" : "failed"} ${outcome.message}`,
  ];
  expect(words.filter(Boolean).join(" ")).toBe(wanted);
});

const failing = (failurePolicy) => ({ failurePolicy });

test.each([
  ["that fails with its first Job", {}, 4],
  ["whose rules only fail it", failing({ maxRestarts: 0, rules: [{ action: "FailJobSet" }] }), 4],
  ["that may restart", failing({ maxRestarts: 1 }), 0],
  ["that may restart without limit", failing({ rules: [{ action: "RestartJobSetAndIgnoreMaxRestarts" }] }), 0],
  ["whose finished Jobs expire", { replicatedJobs: [replicated("crew", 3, { ttlSecondsAfterFinished: 0 })] }, 0],
])("a JobSet %s gives back only pods that cannot run again", (_, spec, reclaimable) => {
  const status = { replicatedJobsStatus: [{ name: "crew", succeeded: 2 }] };
  const { kind, object } = aJob("JobSet", { ...SPECS.JobSet, ...spec }, status);
  expect(kind.podGroups(object).at(-1)).toMatchObject({ reclaimable });
});

test.each([
  ["RayJob", ray({}, { shutdownAfterJobFinishes: false }), "shutdownAfterJobFinishes must be true"],
  ["RayJob", ray({ enableInTreeAutoscaling: true }), "enableInTreeAutoscaling must be off"],
  ["RayJob", ray({}, { clusterSelector: { "ray.io/cluster": "x" } }), "spec.clusterSelector"],
  ["RayJob", { shutdownAfterJobFinishes: true }, "no spec.rayClusterSpec"],
  ["RayJob", ray({ workerGroupSpecs: [workers("head")] }), '"head" of a worker group is already taken'],
  ["RayJob", ray({ workerGroupSpecs: [workers("w", { replicas: 0, minReplicas: 5 })] }), "5 replicas on quota for 0"],
  ["RayJob", ray({ workerGroupSpecs: Array.from({ length: 17 }, (_, index) => workers(`w${index}`)) }), "19 groups"],
  ["PyTorchJob", { pytorchReplicaSpecs: { Master: role("m"), worker: role("w", 99) } }, 'the role "worker"'],
  ["PyTorchJob", { ...SPECS.PyTorchJob, elasticPolicy: { maxReplicas: 9, metrics: [] } }, "9 workers on quota for 3"],
  ["TFJob", {}, "spec.tfReplicaSpecs"],
  ["MPIJob", { mpiReplicaSpecs: { Worker: role("w", -1) } }, "spec.mpiReplicaSpecs.Worker.replicas"],
  ["JobSet", { replicatedJobs: [{ name: "x" }] }, "spec.replicatedJobs[0].template"],
])("refuses a %s: %#", (kind, spec, message) => {
  expect(whyUnqueueable(aJob(kind, spec))).toContain(message);
});

test.each(Object.keys(SPECS))("the copy of a %s has no TTL", (kind) => {
  const ttl = { ttlSecondsAfterFinished: 0 };
  const spec = { ...SPECS[kind], ...(["JobSet", "RayJob"].includes(kind) ? ttl : { runPolicy: ttl }) };
  expect(JSON.stringify(withoutLocalFields(aJob(kind, spec)))).not.toContain("ttlSeconds");
});

describe("a Ray head is charged for what KubeRay adds", () => {
  const own = template("ray", { requests: { cpu: "100m", memory: "1Gi" } });
  const requestsOf = (spec, annotations) => {
    const { kind, object } = aJob("RayJob", spec, undefined, annotations);
    return kind
      .podGroups(object)[0]
      .asRun(own)
      .spec.containers.map(({ resources }) => resources.requests);
  };
  test.each([
    ["nothing", ray(), undefined, [{ cpu: "100m", memory: "1Gi" }]],
    [
      "a sidecar",
      ray({}, { submissionMode: "SidecarMode" }),
      undefined,
      [
        { cpu: "100m", memory: "1Gi" },
        { cpu: "500m", memory: "200Mi" },
      ],
    ],
    ["Redis cleanup", ray({ gcsFaultToleranceOptions: {} }), undefined, [{ cpu: "200m", memory: "1Gi" }]],
    ["Redis cleanup, by annotation", ray(), { "ray.io/ft-enabled": "True" }, [{ cpu: "200m", memory: "1Gi" }]],
  ])("%s", (_title, spec, annotations, wanted) => {
    expect(requestsOf(spec, annotations)).toEqual(wanted);
  });
});
