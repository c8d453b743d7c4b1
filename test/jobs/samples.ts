import { OPERATOR_KINDS } from "../../lib/model/jobs/kinds/index.ts";

// One job of each kind whose pods ask for three CPUs in all, with the statuses that its operator would write.

const container = (name) => ({ name, image: "example.com/task", resources: { requests: { cpu: "1" } } });
export const template = (name = "main") => ({ spec: { restartPolicy: "Never", containers: [container(name)] } });
const role = (replicas, name) => ({ replicas, template: template(name) });
const holds = (type) => ({
  conditions: [{ type, status: "True", reason: "Tested", message: "", lastTransitionTime: "2026-01-01T00:00:00Z" }],
});
const kubeflow = { active: { replicaStatuses: { Worker: { active: 2 } } }, done: holds("Succeeded") };
const rayCluster = {
  headGroupSpec: { rayStartParams: {}, template: template() },
  workerGroupSpecs: [
    { groupName: "small", replicas: 2, minReplicas: 0, maxReplicas: 9, rayStartParams: {}, template: template() },
  ],
};
const wrapped = {
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "inner" },
  spec: { parallelism: 3, template: template() },
};
const step = { labels: { "trainer.kubeflow.org/trainjob-ancestor-step": "trainer" } };

export const RUNTIME = {
  mlPolicy: { numNodes: 1 },
  template: {
    spec: { replicatedJobs: [{ name: "node", template: { metadata: step, spec: { template: template("node") } } }] },
  },
};

export const SAMPLES = {
  "XGBoostJob.kubeflow.org": {
    spec: { xgbReplicaSpecs: { Master: role(1, "xgboost"), Worker: role(2, "xgboost") } },
    ...kubeflow,
  },
  "PaddleJob.kubeflow.org": { spec: { paddleReplicaSpecs: { Worker: role(3, "paddle") } }, ...kubeflow },
  "JAXJob.kubeflow.org": { spec: { jaxReplicaSpecs: { Worker: role(3, "jax") } }, ...kubeflow },
  "RayCluster.ray.io": { spec: rayCluster, active: { state: "ready" } },
  "RayService.ray.io": { spec: { rayClusterConfig: rayCluster }, active: holds("Ready") },
  "TrainJob.trainer.kubeflow.org": {
    spec: { runtimeRef: { name: "torch", kind: "TrainingRuntime" }, trainer: { numNodes: 3 } },
    active: { jobsStatus: [{ name: "node", active: 1, ready: 1, succeeded: 0, failed: 0, suspended: 0 }] },
    done: holds("Complete"),
  },
  "AppWrapper.workload.codeflare.dev": {
    spec: { components: [{ template: wrapped }] },
    active: { phase: "Running", ...holds("QuotaReserved") },
    done: { phase: "Succeeded" },
  },
  "SparkApplication.sparkoperator.k8s.io": {
    spec: {
      type: "Scala",
      sparkVersion: "4.0.0",
      image: "example.com/spark",
      mainApplicationFile: "local:///pi.jar",
      driver: {},
      executor: { instances: 2 },
    },
    active: { applicationState: { state: "RUNNING" }, driverInfo: {} },
    done: { applicationState: { state: "COMPLETED" }, driverInfo: {} },
  },
  "Job.batch.volcano.sh": {
    spec: {
      minAvailable: 2,
      tasks: [
        { name: "ps", ...role(1) },
        { name: "worker", ...role(2) },
      ],
    },
    active: { state: { phase: "Running" }, running: 3 },
    done: { state: { phase: "Completed" }, running: 0 },
  },
};

export const kindCalled = (name) => OPERATOR_KINDS.find(({ kind, group }) => `${kind}.${group}` === name);
