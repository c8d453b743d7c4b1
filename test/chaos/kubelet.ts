import { setTimeout as sleep } from "node:timers/promises";
import { isRefusal } from "../../lib/clients/kube/errors.ts";
import { HOSTNAME } from "./room-observer.ts";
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

/** As a scheduler would, once the node that the pod is pinned to is not `down`. */
async function bind({ client }, path, node, down, signal) {
  while (down.has(node) && !signal.aborted) await sleep(200);
  const body = { metadata: { name: path.split("/").at(-1) }, target: { name: node } };
  await insist(signal, () => client.json("POST", `${path}/binding`, { body }));
}

/**
 * Binds each pod that is ungated, lets it succeed after a seeded time, and takes a seeded time to stop one that is
 * deleted. Another binds those that `isLeftUnbound`. `onBound` may give a time for which the pod runs longer.
 */
export function playKubelet(worker, namespace, dice, signal, options = {}) {
  const { down = new Set(), onBound = (_pod) => 0, isLeftUnbound = (_pod) => false } = options;
  const { pods } = pathsIn(namespace);
  const handled = new Set();
  return watch(worker, pods, signal, (changes) => {
    for (const [pod, isGone] of changes) {
      const { name, uid, deletionTimestamp } = pod.metadata;
      const { nodeName, nodeSelector, schedulingGates } = pod.spec;
      const task = `${uid} ${deletionTimestamp ? "stop" : nodeName ? "run" : "bind"}`;
      const end = (phase) =>
        worker.client.json("PATCH", `${pods}/${name}/status`, {
          body: { status: { phase } },
          contentType: "application/merge-patch+json",
        });
      // As the pod collector does with one that is deleted before it has a node.
      if (!isGone && deletionTimestamp && !nodeName && pod.status.phase === "Pending")
        void insist(signal, () => end("Failed"));
      if (!isGone && !isLive(pod)) handled.add(`${uid} stop`);
      if (isGone || !isLive(pod) || schedulingGates?.length || handled.has(task)) continue;
      handled.add(task);
      if (!nodeName && !deletionTimestamp) {
        if (!isLeftUnbound(pod))
          void bind(worker, `${pods}/${name}`, nodeSelector?.[HOSTNAME] ?? ON_A_NODE.nodeName, down, signal);
        continue;
      }
      const longerMs = (!deletionTimestamp && onBound(pod)) || 0;
      async function stop() {
        // A Job that ignores disruptions replaces a pod only once that has failed.
        if (isLeftUnbound(pod)) await end("Failed");
        await worker.client.json("DELETE", `${pods}/${name}`, { body: { gracePeriodSeconds: 0 } });
      }
      const act = () => (deletionTimestamp ? stop() : handled.has(`${uid} stop`) || end("Succeeded"));
      void sleep(dice.between("pod", 200, 3000) + longerMs).then(() => insist(signal, act));
    }
  });
}
