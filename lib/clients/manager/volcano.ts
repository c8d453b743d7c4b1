import { multiKueueClusters } from "../../model/api/kueue.ts";
import { isBeingDeleted, type ObjectMeta } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { type Queue, SERVE_ANNOTATION, volcanoQueues } from "../../model/api/volcano.ts";
import type { KubeClient, Listing } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";

const definitions = { group: "apiextensions.k8s.io", version: "v1", plural: "customresourcedefinitions" };

export const QUEUE_CRD = `${volcanoQueues.plural}.${volcanoQueues.group}`;

/** Whether the Queues of this CRD are Berth's to act on. Those of a real Volcano are not, unless it is told so. */
export function servesVolcanoQueues(crd: Partial<ObjectMeta> | undefined): boolean {
  if (!crd || crd.deletionTimestamp) return false;
  return crd.labels?.[MARK.installedBy] === "berth" || crd.annotations?.[SERVE_ANNOTATION] === "true";
}

/** Whether a Volcano of its own is installed, whose controller runs Volcano Jobs. */
export async function runsVolcano(manager: KubeClient): Promise<boolean> {
  const crd = await manager.getMetadata(definitions, { name: QUEUE_CRD });
  return crd !== undefined && crd.labels?.[MARK.installedBy] !== "berth";
}

/** Undefined where Berth keeps its hands off. */
export async function listServedQueues(manager: KubeClient): Promise<Listing<Queue> | undefined> {
  const crd = await manager.getMetadata(definitions, { name: QUEUE_CRD });
  return servesVolcanoQueues(crd) ? ignoring([404], manager.list(volcanoQueues)) : undefined;
}

export async function listWorkerNames(manager: KubeClient): Promise<string[]> {
  const registered = await manager.listMetadata(multiKueueClusters);
  return registered.flatMap((metadata) => (isBeingDeleted({ metadata }) ? [] : metadata.name)).sort();
}
