import type { JobKind } from "../job-kind.ts";
import { jobSet } from "./job-set.ts";
import { mpiJob, pyTorchJob, tfJob } from "./kubeflow.ts";
import { rayJob } from "./ray-job.ts";

/** The kinds that come with an operator, whose CRDs a cluster may lack. */
export const OPERATOR_KINDS: readonly JobKind[] = [jobSet, pyTorchJob, tfJob, mpiJob, rayJob];
