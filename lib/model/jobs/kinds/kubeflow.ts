import * as z from "zod";
import type { JobKind, JobObject } from "../job-kind.ts";
import { count, counter, endCondition, outcomeByCondition, specReader, trueCondition } from "./fields.ts";

const replicaSpecs = z.record(z.string(), z.object({ replicas: count.default(1) }).nullable());
const replicaStatuses = z.record(z.string(), z.object({ active: counter }).catch({ active: 0 })).catch({});

interface KubeflowKind extends Pick<JobKind, "version" | "kind" | "plural" | "operator" | "refusal"> {
  /** The field of the spec that maps each role to its replicas. */
  readonly field: string;
  /** In the order of their pod sets. */
  readonly roles: readonly string[];
}

function kubeflowKind({ field, roles, ...names }: KubeflowKind): JobKind {
  const specOf = specReader(z.object({ [field]: replicaSpecs }));
  const replicasOf = (job: JobObject) => specOf(job)[field] ?? {};
  return {
    group: "kubeflow.org",
    ...names,
    suspend: ["spec", "runPolicy", "suspend"],
    managedBy: ["spec", "runPolicy", "managedBy"],
    podGroups(job) {
      const byRole = replicasOf(job);
      // The operator would run a role such as "worker" too, and no pod set would pay for it.
      const unknown = Object.keys(byRole).find((role) => !roles.includes(role));
      if (unknown) throw new Error(`spec.${field} has the role "${unknown}", but the roles are ${roles.join(", ")}`);
      return roles.flatMap((role) => {
        const spec = byRole[role];
        const template = ["spec", field, role, "template"];
        // An MPIJob's launcher takes index 0 if it works too.
        const firstIndex = role === "Worker" && job.spec.runLauncherAsWorker === true ? 1 : 0;
        const ranks = { indexLabel: "training.kubeflow.org/replica-index", firstIndex };
        return spec ? [{ name: role.toLowerCase(), count: spec.replicas, template, ranks }] : [];
      });
    },
    outcome: (job) => outcomeByCondition(job, "Succeeded"),
    endedStatus: (_, outcome, now) => ({ conditions: [endCondition(outcome, "Succeeded", now)], replicaStatuses: {} }),
    isActive: (job) =>
      Object.values(replicaStatuses.parse(job.status?.replicaStatuses)).some(({ active }) => active > 0),
    arePodsReady: (job) => trueCondition(job, "Running") !== undefined,
    localFields: () => [["spec", "runPolicy", "ttlSecondsAfterFinished"]],
  };
}

const TRAINING_OPERATOR = { version: "v1", operator: "kubeflow.org/training-operator" };

const elasticOf = specReader(
  z.object({
    elasticPolicy: z.object({ maxReplicas: count.nullish(), metrics: z.array(z.unknown()).nullish() }).nullish(),
    pytorchReplicaSpecs: replicaSpecs,
  }),
);

/** With metrics, the operator makes an autoscaler that adds workers on the cluster where the job runs. */
function refuseAutoscaling(job: JobObject): string | undefined {
  const { elasticPolicy, pytorchReplicaSpecs } = elasticOf(job);
  const workers = pytorchReplicaSpecs.Worker?.replicas ?? 0;
  if (!elasticPolicy?.metrics || (elasticPolicy.maxReplicas ?? 0) <= workers) return undefined;
  return `spec.elasticPolicy would grow it to ${elasticPolicy.maxReplicas} workers on quota for ${workers}; lower maxReplicas or remove its metrics`;
}

export const pyTorchJob = kubeflowKind({
  refusal: refuseAutoscaling,
  ...TRAINING_OPERATOR,
  kind: "PyTorchJob",
  plural: "pytorchjobs",
  field: "pytorchReplicaSpecs",
  roles: ["Master", "Worker"],
});

export const tfJob = kubeflowKind({
  ...TRAINING_OPERATOR,
  kind: "TFJob",
  plural: "tfjobs",
  field: "tfReplicaSpecs",
  roles: ["Chief", "Master", "PS", "Worker", "Evaluator"],
});

export const xgboostJob = kubeflowKind({
  ...TRAINING_OPERATOR,
  kind: "XGBoostJob",
  plural: "xgboostjobs",
  field: "xgbReplicaSpecs",
  roles: ["Master", "Worker"],
});

export const paddleJob = kubeflowKind({
  ...TRAINING_OPERATOR,
  kind: "PaddleJob",
  plural: "paddlejobs",
  field: "paddleReplicaSpecs",
  roles: ["Master", "Worker"],
});

export const jaxJob = kubeflowKind({
  ...TRAINING_OPERATOR,
  kind: "JAXJob",
  plural: "jaxjobs",
  field: "jaxReplicaSpecs",
  roles: ["Worker"],
});

export const mpiJob = kubeflowKind({
  version: "v2beta1",
  operator: "kubeflow.org/mpi-operator",
  kind: "MPIJob",
  plural: "mpijobs",
  field: "mpiReplicaSpecs",
  roles: ["Launcher", "Worker"],
});
