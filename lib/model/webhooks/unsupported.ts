import type { AdmissionCheck, ClusterQueue, MultiKueueCluster, MultiKueueConfig } from "../api/kueue.ts";
import { configNameOf, isProvisioningCheck, NAMES_NO_CONFIG } from "../provisioning/check.ts";

// What Kueue does and Berth does not. Each warning names the field, and says what happens instead.

export function* clusterQueueWarnings({ spec }: ClusterQueue): Generator<string> {
  if (spec.concurrentAdmissionPolicy) {
    yield "spec.concurrentAdmissionPolicy: Berth has no concurrent admission, so a Workload keeps the flavor that it gets first";
  }
}

export function* admissionCheckWarnings(check: AdmissionCheck): Generator<string> {
  if (isProvisioningCheck(check) && !configNameOf(check))
    yield `spec.parameters: ${NAMES_NO_CONFIG}, or a ClusterQueue that names this check admits nothing`;
}

export function* multiKueueConfigWarnings({ spec }: MultiKueueConfig): Generator<string> {
  if (spec.quotaManagement !== "Automated") return;
  yield "spec.quotaManagement: Berth does not sum workers' quotas, so the ClusterQueue's own figures apply";
}

export function* multiKueueClusterWarnings({ spec: { clusterSource } }: MultiKueueCluster): Generator<string> {
  const instead = "so this cluster needs a kubeconfig in a Secret, or spec.eks on its WorkerCluster";
  if (clusterSource.clusterProfileRef)
    yield `spec.clusterSource.clusterProfileRef: Berth reads no ClusterProfiles, ${instead}`;
  if (clusterSource.kubeConfig?.locationType === "Path") {
    yield `spec.clusterSource.kubeConfig.locationType: Berth reads no files, ${instead}`;
  }
}
