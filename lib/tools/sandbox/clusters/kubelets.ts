import { ignoring } from "../../../clients/kube/errors.ts";
import { Mirror } from "../../../clients/kube/mirror.ts";
import { pathOf } from "../../../clients/kube/paths.ts";
import { follow } from "../follow.ts";
import type { Cluster } from "./cluster.ts";
import { launchedPrefix, registerNodes, type Site } from "./nodes.ts";
import { nextPodStep, type SimulatedPod, simulatedPods } from "./pod-life.ts";
import { servePodLogs } from "./pod-logs.ts";

const RETRY_MS = 500;

/** Registers nodes, plays their kubelets and gives their port. It knows only the pods' status, so it can start again. */
export async function simulateKubelets(cleanup: AsyncDisposableStack, cluster: Cluster, site: Site): Promise<number> {
  const { client } = cluster;
  const mirror = new Mirror(client, simulatedPods, { fieldSelector: "spec.nodeName!=" });
  const port = await servePodLogs(cleanup, (namespace, name) =>
    mirror.objects.values().find(({ metadata }) => metadata.namespace === namespace && metadata.name === name),
  );
  const ownNodes = await registerNodes(cluster, site, port);
  const isOwn = (node: string) => ownNodes.includes(node) || node.startsWith(launchedPrefix(cluster.name));
  const timers = new Map<string, NodeJS.Timeout>();

  function visitIn(delayMs: number, uid: string): void {
    clearTimeout(timers.get(uid));
    timers.set(uid, setTimeout(visit, delayMs, uid).unref());
  }

  function visit(uid: string): void {
    timers.delete(uid);
    const pod = mirror.objects.get(uid);
    if (cleanup.disposed || !pod || !isOwn(pod.spec.nodeName)) return;
    // After a conflict, the watch brings the newer version and with it another visit.
    ignoring([404, 409], advance(pod)).catch(() => visitIn(RETRY_MS, uid));
  }

  async function advance(pod: SimulatedPod): Promise<void> {
    const step = nextPodStep(pod, Date.now());
    const { metadata } = pod;
    if (step.kind === "wait") visitIn(step.untilMs - Date.now(), metadata.uid);
    if (step.kind === "report") await client.patchStatus(simulatedPods, metadata, step.status);
    if (step.kind === "remove") {
      const body = { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } };
      await client.connection.call("DELETE", pathOf(simulatedPods, metadata), { body });
    }
  }

  await follow(cleanup, mirror, (uid) => visitIn(0, uid));
  return port;
}
