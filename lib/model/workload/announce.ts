import type { BerthEvent } from "../api/events.ts";
import type { KubeObject } from "../api/meta.ts";
import type { Workload } from "../api/workload.ts";
import { jobNameOf, namesPods } from "../jobs/job.ts";
import { jobNameOfPod, workloadNameOfPod } from "../pods/member.ts";
import { homeOf, workerHomeOf } from "./home.ts";

// The events that say where to look for a Workload or a pod.

export const naming = (workload: KubeObject) => ({
  namespace: workload.metadata.namespace ?? "",
  home: workerHomeOf(workload),
  workload: workload.metadata.name,
  job: jobNameOf(workload),
});

/** Pods have no job object to keep in step, so `dispatch` does all for them. */
export const jobChanged = (workload: KubeObject): BerthEvent & { type: "JobChanged" | "DispatchDue" } => ({
  type: namesPods(jobNameOf(workload)) ? "DispatchDue" : "JobChanged",
  ...naming(workload),
});

export const dispatchDue = (workload: Workload): BerthEvent => ({
  type: "DispatchDue",
  ...naming(workload),
  cluster: homeOf(workload) ? undefined : workload.status?.clusterName,
});

export const podChanged = (pod: KubeObject, home: string | undefined): BerthEvent & { type: "DispatchDue" } => ({
  type: "DispatchDue",
  namespace: pod.metadata.namespace ?? "",
  home,
  workload: workloadNameOfPod(pod, home),
  job: jobNameOfPod(pod),
});
