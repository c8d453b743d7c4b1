import { volcanoCrdOptions, volcanoQueues } from "../../model/api/volcano/queue.ts";
import { BERTH_CRDS } from "./berth-crds.ts";
import { BUNDLE_NAMES as NAMES } from "./bundle-names.ts";
import type { CrdFacts } from "./crd.ts";
import {
  admissionCheckCrd,
  multiKueueClusterCrd,
  multiKueueConfigCrd,
  provisioningRequestConfigCrd,
} from "./kueue/checks.ts";
import { resourceFlavorCrd, topologyCrd, workloadPriorityClassCrd } from "./kueue/flavors.ts";
import { clusterQueueCrd, cohortCrd, localQueueCrd } from "./kueue/queues.ts";
import { workloadCrd } from "./kueue/workload.ts";
import { VPA_CRDS } from "./vpa-crds.ts";

const KUEUE_CRDS = [
  workloadCrd,
  clusterQueueCrd,
  localQueueCrd,
  cohortCrd,
  resourceFlavorCrd,
  workloadPriorityClassCrd,
  admissionCheckCrd,
  multiKueueConfigCrd,
  multiKueueClusterCrd,
  topologyCrd,
  provisioningRequestConfigCrd,
];

const VOLCANO_CRDS = [
  { resource: volcanoQueues, description: "A weighted share of the fleet's capacity.", ...volcanoCrdOptions },
];

const BY_NAME: Record<(typeof NAMES)[number], readonly CrdFacts[]> = {
  kueue: KUEUE_CRDS,
  berth: BERTH_CRDS,
  volcano: VOLCANO_CRDS,
  vpa: VPA_CRDS,
};
const BUNDLES = new Map(Object.entries(BY_NAME));

export const BUNDLE_NAMES: readonly string[] = NAMES;

/** What a manager needs. */
export const MANAGER_BUNDLES: readonly string[] = ["kueue", "berth", "volcano"];

/** Throws if a name is no bundle's. */
export function crdsOf(bundles: readonly string[]): CrdFacts[] {
  return [...new Set(bundles)].flatMap((name) => {
    const found = BUNDLES.get(name);
    if (!found) throw new Error(`There is no bundle ${JSON.stringify(name)}. Choose from ${BUNDLE_NAMES.join(", ")}.`);
    return found;
  });
}
