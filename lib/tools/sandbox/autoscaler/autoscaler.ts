import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { ignoring } from "../../../clients/kube/errors.ts";
import { Mirror } from "../../../clients/kube/mirror.ts";
import { pathOf } from "../../../clients/kube/paths.ts";
import { crdName, crds } from "../../../controllers/deploy-crds/crd.ts";
import { waitUntilClear } from "../../../controllers/deploy-crds/manifest.ts";
import { ec2NodeClasses, LAUNCH_REFUSED, nodeClaims, nodePools } from "../../../model/api/autoscalers.ts";
import { holds } from "../../../model/api/conditions.ts";
import { hasEnded, type Node, nodes, type Pod, pods } from "../../../model/api/core.ts";
import { isBeingDeleted, type KubeObject, type Resource } from "../../../model/api/meta.ts";
import { describeProblems, messageOf } from "../../../model/api/problems.ts";
import { CONSUMES_REQUEST, provisioningRequests } from "../../../model/api/provisioning.ts";
import { createdMs } from "../../../scheduling/autoscalers/launch.ts";
import { isUnschedulable, KARPENTER_AVOIDS_MS } from "../../../scheduling/autoscalers/outlook.ts";
import type { Cluster } from "../clusters/cluster.ts";
import { follow } from "../follow.ts";
import { isLeaving, type Machine, type Plan, planFor } from "./plan.ts";
import { answer } from "./requests.ts";
import { fromNodeGroup, fromNodePool, nodeGroups, type Offer, SCRIPT, type Source, scriptOf } from "./sources.ts";
import * as write from "./writes.ts";

// A stand-in for Karpenter and Cluster Autoscaler, which cannot run without a cloud.

const PASS_MS = 400;
const REPEATS_AFTER_MS = 5 * 60_000;
const STATUS_EVERY_MS = 60_000;

const REFUSALS = {
  limits: "all available instance types exceed limits for nodepool",
  offering: "no instance type has the required offering",
  requirements: "incompatible requirements",
};

export interface AutoscalerOptions {
  /** Where the kubelets of its nodes serve logs. */
  readonly kubeletPort?: number;
  /** For a cluster without a scheduler: it marks the pods that a pool suits as unschedulable, and binds them. */
  readonly schedules?: boolean;
}

/** Any field is kept, so that real manifests apply. A node class's status is for an example to write. */
async function installKinds({ name, client }: Cluster): Promise<void> {
  const install = async (resource: Resource) => {
    const { group, version, kind, plural, namespaced } = resource;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const subresources = resource === ec2NodeClasses ? {} : { status: {} };
    const versions = [{ name: version, served: true, storage: true, schema, subresources }];
    const spec = { group, scope: namespaced ? "Namespaced" : "Cluster", names: { kind, plural }, versions };
    await client.apply(crds, { metadata: { name: crdName(resource) }, spec });
    await waitUntilClear(async () =>
      (await ignoring([404], client.list(resource))) ? undefined : `${name} does not serve ${kind}`,
    );
  };
  await Promise.all([nodePools, nodeClaims, ec2NodeClasses, nodeGroups, provisioningRequests].map(install));
}

/** Launches and removes nodes until `cleanup` is disposed of. They are its whole state, so it can start again. */
export async function simulateAutoscaler(
  cleanup: AsyncDisposableStack,
  cluster: Cluster,
  options: AutoscalerOptions = {},
): Promise<void> {
  const { client } = cluster;
  await installKinds(cluster);
  async function watched<T extends KubeObject>(resource: Resource<T>): Promise<() => T[]> {
    const mirror = new Mirror(client, resource);
    await follow(cleanup, mirror, () => undefined);
    return () => [...mirror.objects.values()].sort((a, b) => createdMs(a) - createdMs(b));
  }
  const [allPools, allClasses, allGroups, allPods, allRequests] = await Promise.all([
    watched(nodePools),
    watched(ec2NodeClasses),
    watched(nodeGroups),
    watched(pods),
    watched(provisioningRequests),
  ]);

  const lastDoneMs = new Map<string, number>();
  const isRecent = (key: string, withinMs: number) => Date.now() < (lastDoneMs.get(key) ?? 0) + withinMs;
  async function atMostEvery(everyMs: number, key: string, act: () => Promise<unknown>): Promise<void> {
    if (isRecent(key, everyMs)) return;
    await act();
    lastDoneMs.set(key, Date.now());
  }
  /** A change of stock clears what has failed, so that an example need not wait. */
  const stocks = new Map<string, { text: string; round: number }>();
  function offerKey({ name, nodePool, script }: Source, { size, capacityType }: Offer): string {
    const text = `${nodePool?.metadata.uid} ${script[SCRIPT.stock]}`;
    if (stocks.get(name)?.text !== text) stocks.set(name, { text, round: Date.now() });
    return `failed ${name} ${stocks.get(name)?.round} ${size.name} ${capacityType}`;
  }
  const isAvoided = (source: Source, offer: Offer) => isRecent(offerKey(source, offer), KARPENTER_AVOIDS_MS);
  const consumed = new Set<string>();
  let lastStatus = "[]";

  function unlessWrong<T>({ metadata }: KubeObject, read: () => T): T[] {
    try {
      return [read()];
    } catch (error) {
      const problem = error instanceof z.ZodError ? describeProblems(error) : messageOf(error);
      const line = `berth: The autoscaler of ${cluster.name} ignores ${metadata.name}: ${problem}`;
      void atMostEvery(REPEATS_AFTER_MS, line, async () => console.error(line));
      return [];
    }
  }

  async function tell(pod: Pod, speaker: write.Speaker, reason: string, message: string) {
    const about = { ...pod.metadata, kind: "Pod" };
    await atMostEvery(REPEATS_AFTER_MS, `${about.uid} ${message}`, () =>
      write.say(client, speaker, about, reason, message),
    );
  }

  const promise = (pod: Pod, source: Source, claim: string | undefined) =>
    source.nodePool
      ? tell(pod, "karpenter", "Nominated", `Pod should schedule on: nodeclaim/${claim}`)
      : tell(pod, "cluster-autoscaler", "TriggeredScaleUp", `pod triggered scale-up: ${source.name}`);

  async function carryOut(pod: Pod, plan: Plan, sources: readonly Source[]): Promise<void> {
    if (plan.kind === "launch") await promise(pod, plan.machine.source, await write.launch(client, plan.machine));
    if (plan.kind === "failed") {
      const { source, offers } = plan;
      const name = write.claimNameFor(source);
      await promise(pod, source, name);
      const message = `NodeClaim ${name} event: insufficient capacity, with fleet error(s), ${source.script[SCRIPT.error]}`;
      if (source.nodePool)
        await write.say(client, "karpenter", { kind: nodeClaims.kind, name }, LAUNCH_REFUSED, message);
      for (const offer of offers) lastDoneMs.set(offerKey(source, offer), Date.now());
    }
    if (plan.kind !== "refused") return;
    if (sources.some(({ nodePool }) => nodePool))
      await tell(pod, "karpenter", "FailedScheduling", `Failed to schedule pod, ${REFUSALS[plan.why]}`);
    else await tell(pod, "cluster-autoscaler", "NotTriggerScaleUp", "pod didn't trigger scale-up");
  }

  async function schedule(pod: Pod, plan: Plan): Promise<void> {
    const node = plan.kind === "placed" && plan.machine.node;
    const { namespace, name, uid } = pod.metadata;
    if (node && holds(node, "Ready")) {
      const body = {
        apiVersion: "v1",
        kind: "Binding",
        metadata: { namespace, name, uid },
        target: { name: node.metadata.name },
      };
      await client.json("POST", `${pathOf(pods, pod.metadata)}/binding`, { body });
    } else if (!isUnschedulable(pod)) {
      const conditions = [
        { type: "PodScheduled", status: "False", reason: "Unschedulable", message: "No node suits it." },
      ];
      await client.patchStatus(pods, pod.metadata, { conditions });
    }
  }

  async function serve(pod: Pod, sources: readonly Source[], machines: Machine[]): Promise<void> {
    if (!isUnschedulable(pod) && (!options.schedules || pod.spec.schedulingGates?.length)) return;
    const plan = planFor(pod.spec, sources, machines, isAvoided);
    if (!isUnschedulable(pod) && plan.kind === "refused" && plan.why === "requirements") return;
    await carryOut(pod, plan, sources);
    if (options.schedules) await ignoring([404, 409], schedule(pod, plan));
  }

  async function tend(machine: Machine, node: Node, bound: readonly Pod[]): Promise<void> {
    const { source, offer } = machine;
    const readyAtMs = createdMs(node) + source.script[SCRIPT.launchSeconds];
    const lastsMs =
      unlessWrong(node, () => scriptOf(node))[0]?.[SCRIPT.spotSeconds] ?? source.script[SCRIPT.spotSeconds];
    const busy = `busy ${node.metadata.uid}`;
    if (machine.pods.length || !holds(node, "Ready") || !lastDoneMs.has(busy)) lastDoneMs.set(busy, Date.now());
    if (isLeaving(machine)) {
      for (const pod of bound) if (!isBeingDeleted(pod)) await write.evict(client, pod);
      if (!bound.length) await write.remove(client, node);
    } else if (!holds(node, "Ready")) {
      if (Date.now() >= readyAtMs) await write.join(client, machine, node, options.kubeletPort ?? 0);
    } else if (offer.capacityType === "spot" && Date.now() >= readyAtMs + (lastsMs ?? Infinity))
      await write.interrupt(client, node);
    // The least time leaves the scheduler a moment to bind the pods that a node was launched for.
    else if (!isRecent(busy, Math.max(source.idleMs, 3 * PASS_MS))) await write.remove(client, node);
  }

  async function pass(): Promise<void> {
    const pools = allPools().sort((a, b) => (b.spec.weight ?? 0) - (a.spec.weight ?? 0));
    const groups = allGroups().flatMap((group) => unlessWrong(group, () => fromNodeGroup(group)));
    const sources = [...pools.flatMap((pool) => unlessWrong(pool, () => fromNodePool(pool, allClasses()))), ...groups];
    const { items } = await client.list(nodes, { labelSelector: write.SOURCE_LABEL });
    const live = allPods().filter((pod) => !hasEnded(pod));
    const byNode = Map.groupBy(live, ({ spec }) => spec.nodeName);
    const boundTo = (node: Node) => byNode.get(node.metadata.name) ?? [];
    const machines: Machine[] = [];
    for (const node of items) {
      const source = sources.find(({ name }) => name === node.metadata.labels?.[write.SOURCE_LABEL]);
      const offer = source && write.offerOfNode(source, node);
      if (offer) machines.push({ source, offer, node, pods: boundTo(node).map(({ spec }) => spec) });
      else if (!boundTo(node).length) await write.remove(client, node);
    }
    for (const { metadata } of live) consumed.add(`${metadata.namespace}/${metadata.annotations?.[CONSUMES_REQUEST]}`);
    const open = new Set(allRequests().map(({ metadata }) => `${metadata.namespace}/${metadata.name}`));
    for (const key of consumed.difference(open)) consumed.delete(key);
    for (const request of allRequests()) {
      const { namespace, name } = request.metadata;
      if (!holds(request, "Failed") && !consumed.has(`${namespace}/${name}`))
        await answer(client, request, sources, machines);
    }
    const unbound = sources.length ? (byNode.get(undefined) ?? []) : [];
    for (const pod of unbound) if (!isBeingDeleted(pod)) await serve(pod, sources, machines);
    for (const machine of machines) if (machine.node) await tend(machine, machine.node, boundTo(machine.node));
    for (const source of sources) await write.writePoolStatus(client, source, machines);

    const status = groups.map((group) =>
      write.groupStatus(
        group,
        machines,
        group.offers.some((offer) => isAvoided(group, offer)),
      ),
    );
    if (JSON.stringify(status) !== lastStatus) lastDoneMs.delete("status");
    if (status.length || lastStatus !== "[]")
      await atMostEvery(STATUS_EVERY_MS, "status", () => write.writeAutoscalerStatus(client, status));
    lastStatus = JSON.stringify(status);
  }

  void (async () => {
    // A pass that fails, as in an outage, is made good by the next.
    for (; !cleanup.disposed; await sleep(PASS_MS, undefined, { ref: false })) await pass().catch(() => undefined);
  })();
}
