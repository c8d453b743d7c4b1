import type { KubeObject } from "../../model/api/meta.ts";
import { podTemplates, provisioningRequests } from "../../model/api/provisioning.ts";
import { inParallel } from "../async.ts";
import type { KubeClient, ListOptions } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";

const DELETIONS_AT_ONCE = 8;

/**
 * Deletes the ProvisioningRequests and PodTemplates that `judge` picks, on a worker or on the manager. It is called
 * after they have been listed. Requests go first, since an autoscaler cannot read one whose templates are missing.
 */
export async function deleteRequests(
  client: KubeClient,
  selection: ListOptions,
  judge: (object: KubeObject) => boolean | Promise<boolean>,
): Promise<void> {
  for (const type of [provisioningRequests, podTemplates]) {
    const found = await ignoring([403, 404], client.listMetadata(type, selection));
    if (!found) return;
    await inParallel(found, DELETIONS_AT_ONCE, async (metadata) => {
      if (await judge({ metadata }))
        await ignoring([403, 409], client.delete(type, { ...metadata, resourceVersion: "" }));
    });
  }
}
