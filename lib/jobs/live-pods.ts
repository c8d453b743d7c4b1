import * as z from "zod";
import { heldSinceMs } from "../api/conditions.ts";
import { hasEnded, pods } from "../api/core.ts";
import type { Workload } from "../api/kueue/workload.ts";
import type { KubeObject } from "../api/meta.ts";
import { MARK } from "../api/names.ts";
import type { KubeClient } from "../kube/client.ts";
import { pollUntil } from "../runtime/poll.ts";
import type { Services } from "../runtime/services.ts";
import { jobChanged } from "../workloads/store.ts";
import type { Job } from "./job.ts";

const POD_WAIT_MS = 3000;
const CLOSE_WATCH_MS = 60_000;

/** Pods are never hooked, so their end is awaited in place for a while. */
export function podsEndWithin(client: KubeClient, { metadata }: KubeObject, waitMs: number): Promise<boolean> {
  const options = { namespace: metadata.namespace, labelSelector: `${MARK.workloadUid}=${metadata.uid}` };
  return pollUntil(waitMs, async () => {
    const { items, unreadable } = await client.list(pods, options);
    return !unreadable.length && items.every(hasEnded);
  });
}

/** Pods that were told to end more than a minute ago are left to the sweep, or a few stuck ones would fill the function. */
export const isWatchedClosely = (endingSinceMs: number): boolean => Date.now() - endingSinceMs < CLOSE_WATCH_MS;

/** Waits a moment for a Workload's pods on the manager, and has another event take it up if they outlast that. */
export async function podsAreGone(services: Services, workload: KubeObject, endingSinceMs: number): Promise<boolean> {
  const isRecent = isWatchedClosely(endingSinceMs);
  if (await podsEndWithin(services.manager, workload, isRecent ? POD_WAIT_MS : 0)) return true;
  if (isRecent) await services.publish([jobChanged(workload)]);
  return false;
}

/** When it was evicted or deleted, whichever came first. */
export const leavingSinceMs = (workload: Workload): number =>
  Math.min(
    heldSinceMs(workload, "Evicted") ?? Date.now(),
    Date.parse(workload.metadata.deletionTimestamp ?? "") || Date.now(),
  );

const time = z.string().catch("");
const endTimes = z.object({ endTime: time, conditions: z.array(z.object({ lastTransitionTime: time })).catch([]) });

/** Zero if its status does not say. */
export function endedAtMs({ object }: Job): number {
  const { endTime, conditions } = endTimes.parse(object.status ?? {});
  const times = [endTime, ...conditions.map(({ lastTransitionTime }) => lastTransitionTime)];
  return Math.max(...times.map((each) => Date.parse(each) || 0));
}
