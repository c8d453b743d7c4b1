import * as z from "zod";
import { inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { isPassing, isRefusal } from "../../clients/kube/errors.ts";
import { retryingBriefly } from "../../clients/kube/retry.ts";
import { log } from "../../clients/services.ts";
import { MARK } from "../../model/api/names.ts";
import { admission, type Workload, workloads } from "../../model/api/workload.ts";
import { targetCluster, UNFINISHED } from "../../model/workload/phase.ts";

/** The annotation on the Lease that holds the intents, as JSON. */
export const INTENTS = "berth.dev/intents";

const FENCES_AT_ONCE = 16;
/** All admission waits for a fence, while one that is given up costs only its own quota. */
const FENCE_DEADLINE_MS = 4000;

/** A reservation that a writer has announced. It can land for as long as its Workload stays at this version. */
const intent = z.object({
  namespace: z.string().optional(),
  name: z.string(),
  uid: z.string(),
  resourceVersion: z.string(),
  admission: admission.optional(),
  /** The worker whose room it takes. */
  cluster: z.string().optional(),
});
export type Intent = z.infer<typeof intent>;

export function intentFor({ metadata }: Pick<Workload, "metadata">): Intent {
  const { namespace, name, uid, resourceVersion } = metadata;
  return { namespace, name, uid, resourceVersion };
}

/** `next` is the Workload as the reservation would leave it. */
export const intentToReserve = (next: Workload): Intent => ({
  ...intentFor(next),
  admission: next.status?.admission,
  cluster: targetCluster(next),
});

/**
 * Moves the Workload off the intent's version, so that the reservation has either landed or never can.
 * A write that changed nothing would fence nothing, hence the version as the value. False if it cannot be written.
 */
export async function fence(manager: KubeClient, target: Intent): Promise<boolean> {
  const patch = { metadata: { annotations: { [MARK.fence]: target.resourceVersion } } };
  try {
    await retryingBriefly(() => manager.with({ deadlineMs: FENCE_DEADLINE_MS }).patch(workloads, target, patch));
    return true;
  } catch (error) {
    if (isRefusal(error, 404, 409)) return true;
    if (isRefusal(error, 400, 403, 413, 422) || isPassing(error)) return false;
    throw error;
  }
}

async function readIntents(manager: KubeClient, stored: string): Promise<Intent[]> {
  try {
    return z.array(intent).parse(JSON.parse(stored));
  } catch {
    log.warn("The intents in the Lease cannot be read, so every Workload is fenced");
    const all = await manager.listMetadata(workloads, { labelSelector: UNFINISHED });
    return all.map((metadata) => intentFor({ metadata }));
  }
}

/** Gives the intents that could not be fenced, which go on counting as usage. */
export async function fenceAll(manager: KubeClient, intents: readonly Intent[]): Promise<Intent[]> {
  const unfenced: Intent[] = [];
  await inParallel(intents, FENCES_AT_ONCE, async (each) => {
    if (!(await fence(manager, each))) unfenced.push(each);
  });
  return unfenced;
}

/** Fences what the last writer left. */
export const fenceInherited = async (manager: KubeClient, stored: string | undefined): Promise<Intent[]> =>
  stored ? fenceAll(manager, await readIntents(manager, stored)) : [];
