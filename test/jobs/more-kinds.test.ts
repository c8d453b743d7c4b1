import { expect, test } from "vitest";
import { DEFAULT_CONFIGURATION } from "../../lib/model/api/configuration.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { copyOf } from "../../lib/model/copies/copy.ts";
import { claimedBy, devicesOf } from "../../lib/model/jobs/claims.ts";
import { withValueAt } from "../../lib/model/jobs/field-path.ts";
import { isSuspended, withSuspend } from "../../lib/model/jobs/job.ts";
import { whyUnqueueable } from "../../lib/model/jobs/job-problems.ts";
import { describedKind } from "../../lib/model/jobs/kinds/described.ts";
import { nextJobStep } from "../../lib/model/jobs/next-job-step.ts";
import { asAdmitted, asSubmitted } from "../../lib/model/jobs/pod-additions.ts";
import { podSetsOf, templatesOf } from "../../lib/model/jobs/pod-sets.ts";
import { newWorkloadFor, stillFits } from "../../lib/model/jobs/workload-for.ts";
import { replicaGroupOf } from "../../lib/model/pods/parents.ts";
import { podRequests } from "../../lib/scheduling/requests/requests.ts";
import { kindCalled, RUNTIME, SAMPLES, template } from "./samples.ts";

const [SPARK, TRAIN, VOLCANO] = [
  "SparkApplication.sparkoperator.k8s.io",
  "TrainJob.trainer.kubeflow.org",
  "Job.batch.volcano.sh",
];
const metadata = { namespace: "a", name: "train", uid: "1", labels: { [KUEUE.queueName]: "main" } };

function sample(name, spec = {}, runtime = RUNTIME) {
  const kind = kindCalled(name);
  const written = { metadata, spec: { ...SAMPLES[name].spec, ...spec } };
  const object = kind.runtime?.note(written, { spec: runtime }) ?? written;
  return { kind, object: kind.withHold ? withValueAt(object, kind.managedBy, KUEUE.multiKueue) : object };
}

function admitted(job) {
  const workload = newWorkloadFor(job, 0);
  const podSetAssignments = workload.spec.podSets.map(({ name, count }) => ({ name, count, flavors: { cpu: "a" } }));
  return { ...workload, status: { admission: { clusterQueue: "q", podSetAssignments } } };
}

const FLAVORS = new Map([
  ["a", { spec: { nodeLabels: { pool: "a" }, tolerations: [{ key: "gpu", operator: "Exists" }] } }],
]);
const sizesOf = (job) => podSetsOf(job).map(({ count, template }) => ({ count, ...podRequests(template.spec) }));
const MIB = 2n ** 20n;

test.each(Object.keys(SAMPLES))("a %s is charged for its pods, gets its flavor, and loses it again", (name) => {
  const job = sample(name);
  expect(whyUnqueueable(job)).toBeUndefined();
  expect(sizesOf(job).reduce((sum, { count, cpu }) => sum + BigInt(count) * cpu, 0n)).toBe(3000n);
  const workload = admitted(job);
  const started = { ...job, object: asAdmitted(job, workload, FLAVORS) };
  for (const { spec } of templatesOf(started))
    expect([spec.nodeSelector, spec.tolerations.length]).toEqual([{ pool: "a" }, 1]);
  expect(stillFits(started, workload)).toBe(true);
  const stopped = { ...job, object: asSubmitted(started, workload) };
  for (const { spec } of templatesOf(stopped))
    expect([spec.nodeSelector ?? {}, spec.tolerations ?? []]).toEqual([{}, []]);
  const { active, done } = SAMPLES[name];
  expect([job.kind.isActive(job.object), job.kind.isActive({ ...job.object, status: active })]).toEqual([false, true]);
  expect(job.kind.outcome({ ...job.object, status: done })?.succeeded).toBe(done && true);
});

test.each([
  ["the least overhead", { driver: { memory: "1g" } }, 1024n + 384n],
  ["a tenth on the JVM", { driver: { memory: "10g" } }, 10240n + 1024n],
  ["four tenths for Python", { type: "Python", driver: { memory: "10g" } }, 10240n + 4096n],
  ["a stated overhead", { driver: { memory: "512m", memoryOverhead: "1G" } }, 512n + 1024n],
  [
    "settings in sparkConf",
    { sparkConf: { "spark.driver.memory": "2g", "spark.driver.memoryOverheadFactor": "0.5" } },
    3072n,
  ],
])("a Spark driver's memory has %s", (_, spec, mib) => expect(sizesOf(sample(SPARK, spec))[0].memory).toBe(mib * MIB));

test("a Spark executor is charged its cores, GPUs, memory off the heap and sidecars", () => {
  const sparkConf = { "spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1g" };
  const executor = {
    instances: 4,
    cores: 2,
    gpu: { name: "nvidia.com/gpu", quantity: 1 },
    sidecars: template().spec.containers,
  };
  expect(sizesOf(sample(SPARK, { sparkConf, executor }))[1]).toEqual({
    count: 4,
    cpu: 3000n,
    memory: 2432n * MIB,
    "nvidia.com/gpu": 1n,
  });
});

test("an MPI TrainJob has a launcher and its nodes, which take the job's resources", () => {
  const [{ template: trainer }] = RUNTIME.template.spec.replicatedJobs;
  const replicatedJobs = [
    { name: "launcher", template: trainer },
    { name: "node", template: { spec: trainer.spec } },
  ];
  const runtime = { mlPolicy: { mpi: { runLauncherAsNode: true } }, template: { spec: { replicatedJobs } } };
  const job = sample(TRAIN, { trainer: { numNodes: 4, resourcesPerNode: { limits: { cpu: "8" } } } }, runtime);
  expect(sizesOf(job)).toEqual([
    { count: 1, cpu: 8000n },
    { count: 3, cpu: 8000n },
  ]);
});

test.each([
  [SPARK, { dynamicAllocation: { enabled: true } }, "dynamic allocation"],
  [SPARK, { mode: "client" }, "must be cluster"],
  [SPARK, { driver: { memory: "1Gi" } }, "as Spark spells it"],
  ["RayCluster.ray.io", { enableInTreeAutoscaling: true }, "outgrow its quota"],
  [VOLCANO, { tasks: [{ name: "a", replicas: 2, template: template(), partitionPolicy: {} }] }, "partitionPolicy"],
])("a %s with %j is refused", (name, spec, cause) => expect(whyUnqueueable(sample(name, spec))).toContain(cause));

const copied = (job) => ({
  ...job,
  object: copyOf(job, admitted(job), { owner: { origin: "o", managerUid: "m" }, cluster: "east", flavors: FLAVORS }),
});

test("a Volcano Job's copy has no replicas until it is started", () => {
  const copy = copied(sample(VOLCANO));
  const counts = ({ spec }) => [spec.minAvailable, ...spec.tasks.map(({ replicas }) => replicas)];
  expect([isSuspended(copy), counts(copy.object), sizesOf(copy).map(({ count }) => count)]).toEqual([
    true,
    [0, 0, 0],
    [1, 2],
  ]);
  expect(counts(withSuspend(copy, false))).toEqual([2, 1, 2]);
});

const DESCRIPTION = {
  apiVersion: "example.com/v1",
  kind: "Sim",
  plural: "sims",
  podSets: [{ name: "main", template: "spec.pods[0]", replicas: "spec.size" }],
};

test("a kind that is described as data, without a suspend field, has its copy held by managedBy", () => {
  const job = {
    kind: describedKind(DESCRIPTION),
    object: { metadata, spec: { managedBy: KUEUE.multiKueue, size: 3, pods: [template()] } },
  };
  expect([whyUnqueueable(job), sizesOf(job)]).toEqual([undefined, [{ count: 3, cpu: 1000n }]]);
  const copy = copied(job);
  expect([copy.object.spec.managedBy, withSuspend(copy, false).spec.managedBy]).toEqual(["berth.dev/held", undefined]);
  expect(withSuspend(job, false).spec.managedBy).toBe(KUEUE.multiKueue);
  expect(() => describedKind({ ...DESCRIPTION, suspend: "suspend" })).toThrow("suspend: must be a field");
});

test("a RayCluster that an earlier release let run with a queue label is left to run", () => {
  const job = sample("RayCluster.ray.io");
  expect(nextJobStep(job, undefined).kind).toBe("none");
  expect(nextJobStep({ ...job, object: withSuspend(job, true) }, undefined).kind).toBe("createWorkload");
});

test("a LeaderWorkerSet's leader and workers name the same group", () => {
  const name = { "leaderworkerset.sigs.k8s.io/name": "llm" };
  const leader = replicaGroupOf({ ...name, "apps.kubernetes.io/pod-index": "1" });
  expect(
    replicaGroupOf({ ...name, "leaderworkerset.sigs.k8s.io/group-index": "1", "apps.kubernetes.io/pod-index": "3" }),
  ).toBe(leader);
  expect(replicaGroupOf({ ...name, "apps.kubernetes.io/pod-index": "2" })).not.toBe(leader);
});

test.each([
  [{ exactly: { deviceClassName: "gpu" } }, { charges: [{ className: "gpu", resource: "gpus", count: 1 }] }],
  [{ exactly: { deviceClassName: "gpu", allocationMode: "All" } }, { problem: expect.stringContaining("all devices") }],
  [{ exactly: { deviceClassName: "gpu", adminAccess: true } }, { problem: expect.stringContaining("adminAccess") }],
  [{ firstAvailable: [] }, { problem: expect.stringContaining("firstAvailable") }],
  [{ exactly: { deviceClassName: "slice" } }, { problem: expect.stringContaining("only whole devices") }],
])("the claim %j", (request, wanted) => {
  const deviceClassMappings = [
    { name: "gpus", deviceClassNames: ["gpu"] },
    { name: "memory", deviceClassNames: ["slice"], sources: [{}] },
  ];
  const claims = { one: claimedBy({ spec: { spec: { devices: { requests: [request] } } } }) };
  const spec = { resourceClaims: [{ resourceClaimTemplateName: "one" }] };
  expect(devicesOf(spec, claims, { ...DEFAULT_CONFIGURATION.resources, deviceClassMappings })).toEqual(wanted);
});
