import { afterAll, beforeAll, expect, test } from "vitest";
import type { KubeClient } from "../../lib/clients/kube/client.ts";
import { installCrds } from "../../lib/controllers/deploy-crds/install.ts";
import { volcanoRegistrations } from "../../lib/controllers/deploy-crds/registry.ts";
import { chooseVolcanoQueue } from "../../lib/controllers/mutate-job/volcano-queue.ts";
import { reconcileQueues } from "../../lib/controllers/reconcile-queue/reconcile.ts";
import { mutatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { nodes } from "../../lib/model/api/core.ts";
import { clusterQueues, cohorts, resourceFlavors } from "../../lib/model/api/kueue.ts";
import { apiGroup, kubeObject } from "../../lib/model/api/meta.ts";
import { parseParameters } from "../../lib/model/api/parameters.ts";
import { volcanoQueues } from "../../lib/model/api/volcano.ts";
import { webhookEntry } from "../../lib/model/webhooks/registration.ts";
import { quotasIn } from "../../lib/scheduling/volcano/quotas.ts";
import { eventually, startControlPlane, startProxy } from "../support/index.ts";
import { cpu } from "./builders.ts";

// One manager without functions, on which each test builds on the last.
let cluster: Awaited<ReturnType<typeof startControlPlane>>;
let manager: KubeClient;
beforeAll(async () => {
  cluster = await startControlPlane();
  manager = cluster.client;
  await installCrds(manager, ["kueue", "berth", "volcano"]);
});
afterAll(() => cluster?.stop());

const parameters = parseParameters({});
const crds = apiGroup("apiextensions.k8s.io", "v1")(
  "CustomResourceDefinition",
  "customresourcedefinitions",
  "Cluster",
  kubeObject,
);

/** Gives the events that it published. */
async function reconcile(remainingMs = 60_000) {
  const published: string[] = [];
  const publish = async (events: readonly { type: string }[]) => void published.push(...events.map(({ type }) => type));
  const settings = { parameters, stack: "test", bus: "", apiUrl: "", apiCaBundle: undefined };
  await reconcileQueues({ ...settings, manager, publish, now: Date.now, remainingMs: () => remainingMs }, { hops: 0 });
  return published;
}

async function versions() {
  const kinds = [volcanoQueues, clusterQueues, cohorts, resourceFlavors];
  const lists = await Promise.all(kinds.map((kind) => manager.listMetadata(kind)));
  return lists.flat().map(({ name, resourceVersion }) => `${name}@${resourceVersion}`);
}

const choose = (name: string) =>
  chooseVolcanoQueue({ manager, parameters }, [{ "scheduling.volcano.sh/queue-name": name }]);
const names = async () => (await manager.listMetadata(volcanoQueues)).map(({ name }) => name);

test("a manager without Queues gets nothing", async () => {
  expect(await reconcile()).toEqual([]);
  expect(await versions()).toEqual([]);
});

test("the CRD defaults neither state nor reclaimable, and a job may come before the projection", async () => {
  const { spec } = await manager.create(volcanoQueues, { metadata: { name: "a" } });
  expect(spec).toEqual({ weight: 1, dequeueStrategy: "traverse" });
  expect(await choose("a")).toEqual({ kind: "queue", name: "volcano-a", dispatches: false });
  expect(await choose("default")).toEqual({ kind: "queue", name: "volcano-default", dispatches: false });
});

test("an unreachable webhook delays only root and default", async () => {
  const proxy = await startProxy(cluster.server);
  proxy.cut();
  const mutating = volcanoRegistrations.filter(({ stage }) => stage === "Mutating");
  const webhooks = mutating.map((each) => webhookEntry(each, { url: proxy.server }));
  const probe = () => manager.with({ dryRun: true }).create(volcanoQueues, { metadata: { name: "probe" } });
  await manager.create(mutatingWebhooks, { metadata: { name: "down" }, webhooks });
  await eventually("the webhook is called", () => probe().then(() => false, Boolean));

  await expect(reconcile(0)).rejects.toThrow("failed calling webhook");
  expect((await manager.get(volcanoQueues, { name: "a" }))?.status?.state).toBe("Open");
  expect(await names()).toEqual(["a"]);

  await manager.delete(mutatingWebhooks, { name: "down" });
  proxy.stop();
  await eventually("the webhook is gone", probe);
  await reconcile();
  expect(await names()).toEqual(["a", "default", "root"]);
});

test("concurrent runs end on the last state, and one more writes nothing", async () => {
  await manager.create(nodes, { metadata: { name: "node" }, status: { allocatable: cpu(10) } });
  const runs = [];
  for (const amount of [1, 2, 3]) {
    runs.push(reconcile());
    await manager.patch(volcanoQueues, { name: "a" }, { spec: { deserved: cpu(amount) } });
  }
  expect((await Promise.all([...runs, reconcile()])).flat()).toContain("AdmissionDue");
  const queue = await manager.get(clusterQueues, { name: "volcano-a" });
  const pool = await manager.get(cohorts, { name: "volcano-root" });
  expect([queue, pool].map((each) => quotasIn(each?.spec.resourceGroups)[0]?.nominalQuota)).toEqual(["3", "7"]);
  expect(queue?.spec.admissionChecksStrategy).toBeUndefined();

  const before = await versions();
  expect(await reconcile()).toEqual([]);
  expect(await versions()).toEqual(before);
});

test("a stranger's ClusterQueue is left alone, and the Queue says so", async () => {
  const theirs = await manager.create(clusterQueues, { metadata: { name: "volcano-b" }, spec: {} });
  await manager.create(volcanoQueues, { metadata: { name: "b" } });
  await reconcile();
  expect(await manager.get(clusterQueues, theirs.metadata)).toEqual(theirs);
  expect(conditionOf((await manager.get(volcanoQueues, { name: "b" })) ?? {}, "Ready")?.reason).toBe("NameTaken");
  expect(await choose("b")).toMatchObject({ kind: "refused" });
  await manager.delete(clusterQueues, theirs.metadata);
});

test("a real Volcano's Queues are left alone, unless Berth is told to serve them", async () => {
  const mark = (metadata: Record<string, unknown>) =>
    manager.patch(crds, { name: "queues.scheduling.volcano.sh" }, { metadata });
  await mark({ labels: { "app.kubernetes.io/managed-by": "Helm" } });
  await manager.create(volcanoQueues, { metadata: { name: "c" } });
  const queuesBefore = (await versions()).filter((each) => !each.startsWith("volcano"));
  await reconcile();
  expect(await versions()).toEqual(queuesBefore);
  expect(await choose("c")).toEqual({ kind: "none" });

  await mark({ annotations: { "berth.dev/serve": "true" } });
  await reconcile();
  expect(await manager.get(clusterQueues, { name: "volcano-c" })).toBeDefined();
  expect(await choose("c")).toEqual({ kind: "queue", name: "volcano-c", dispatches: false });
});
