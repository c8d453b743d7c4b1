import { inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { admissionChecks } from "../../model/api/kueue/admission-check.ts";
import { clusterQueues } from "../../model/api/kueue/cluster-queue.ts";
import { resourceFlavors } from "../../model/api/kueue/resource-flavor.ts";
import { workloads } from "../../model/api/kueue/workload.ts";
import { kubeObject } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import type { ResourceType } from "../../model/api/resource.ts";
import { waitUntilClear } from "./wait.ts";

export const FINALIZED_KINDS: readonly ResourceType[] = [workloads, clusterQueues, resourceFlavors, admissionChecks];

const WRITES_AT_ONCE = 16;

/** Takes Berth's finalizer off every object of a kind, and leaves any other finalizer. */
export async function stripFinalizers(client: KubeClient, type: ResourceType): Promise<void> {
  await waitUntilClear(async () => {
    const found = (await ignoring([404], client.listMetadata(type))) ?? [];
    const held = found.filter(({ finalizers }) => finalizers?.includes(KUEUE.finalizer));
    let missed = 0;
    await inParallel(held, WRITES_AT_ONCE, async (metadata) => {
      const finalizers = metadata.finalizers?.filter((name) => name !== KUEUE.finalizer);
      const write = client.patch({ ...type, schema: kubeObject }, metadata, { metadata: { finalizers } });
      if (!(await ignoring([404, 409], write))) missed++;
    });
    return missed ? `${missed} ${type.plural} keep changing while their finalizer is taken off` : undefined;
  });
}
