import { setTimeout as sleep } from "node:timers/promises";
import { isRefusal } from "../../lib/clients/kube/errors.ts";
import { isLive, pathsIn, watch } from "./watch.ts";

/** A pod that is bound to a node outlives its deletion until a kubelet confirms it. */
export const ON_A_NODE = { nodeName: "simulated" };

/** Repeats a request until it succeeds, or is refused for good. */
export async function insist(signal, request) {
  while (!signal.aborted) {
    try {
      return await request();
    } catch (error) {
      if (isRefusal(error, 404, 409, 422)) return;
      await sleep(500);
    }
  }
}

/** Lets each pod succeed after a seeded time, and takes a seeded time to stop one that is deleted. */
export function playKubelet(worker, namespace, dice, signal) {
  const { pods } = pathsIn(namespace);
  const handled = new Set();
  return watch(worker, pods, signal, (changes) => {
    for (const [pod, isGone] of changes) {
      const { name, uid, deletionTimestamp } = pod.metadata;
      const task = `${uid} ${Boolean(deletionTimestamp)}`;
      if (isGone || !isLive(pod) || handled.has(task)) continue;
      handled.add(task);
      const succeed = { body: { status: { phase: "Succeeded" } }, contentType: "application/merge-patch+json" };
      const act = () =>
        deletionTimestamp
          ? worker.client.json("DELETE", `${pods}/${name}`, { body: { gracePeriodSeconds: 0 } })
          : handled.has(`${uid} true`) || worker.client.json("PATCH", `${pods}/${name}/status`, succeed);
      void sleep(dice.between("pod", 200, 3000)).then(() => insist(signal, act));
    }
  });
}
