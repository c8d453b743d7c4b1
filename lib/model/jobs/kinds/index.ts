import type { JobKind } from "../job-kind.ts";
import { appWrapper } from "./app-wrapper.ts";
import { jobSet } from "./job-set.ts";
import { jaxJob, mpiJob, paddleJob, pyTorchJob, tfJob, xgboostJob } from "./kubeflow.ts";
import { rayCluster, rayService } from "./ray-cluster.ts";
import { rayJob } from "./ray-job.ts";
import { sparkApplication } from "./spark-application.ts";
import { trainJob } from "./train-job.ts";
import { volcanoJob } from "./volcano-job.ts";

/** The kinds that come with an operator, whose CRDs a cluster may lack. */
export const OPERATOR_KINDS: readonly JobKind[] = [
  ...[jobSet, pyTorchJob, tfJob, mpiJob, xgboostJob, paddleJob, jaxJob, trainJob],
  ...[rayJob, rayCluster, rayService, appWrapper, sparkApplication, volcanoJob],
];
