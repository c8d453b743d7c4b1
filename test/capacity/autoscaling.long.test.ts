import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { resourceOf } from "../../lib/controllers/deploy-crds/manifest.ts";
import { validatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { NODE_LABEL } from "../../lib/model/api/capacity.ts";
import { conditionOf, holds } from "../../lib/model/api/conditions.ts";
import { nodes, type Pod, pods } from "../../lib/model/api/core.ts";
import { clusterQueues, resourceFlavors } from "../../lib/model/api/kueue.ts";
import { MARK, OPTION } from "../../lib/model/api/names.ts";
import { type Workload, workloads } from "../../lib/model/api/workload.ts";
import { holdsQuota, isIn } from "../../lib/model/workload/phase.ts";
import { stored } from "../../lib/model/workload/stored-state.ts";
import { judgePools } from "../../lib/tools/cli/actions/doctor-workers.ts";
import { nodeGroups, SCRIPT } from "../../lib/tools/sandbox/autoscaler/sources.ts";
import { evict } from "../../lib/tools/sandbox/autoscaler/writes.ts";
import type { Cluster } from "../../lib/tools/sandbox/clusters/cluster.ts";
import { kubectl } from "../deploy/kubectl.ts";
import { jobs, quotaIn } from "../support/objects.ts";
import { GPU, gpuScene, startAutoscaledFleet } from "./fleet.ts";

let fleet: Awaited<ReturnType<typeof startAutoscaledFleet>>;
beforeAll(async () => {
  fleet = await startAutoscaledFleet();
});
afterAll(() => fleet?.stop());

const evictionsOf = (workload: Workload | undefined) => workload?.status?.schedulingStats?.evictions ?? [];
const STOCK_OUT = [{ reason: "CapacityShortage", underlyingCause: "StockOut", count: 1 }];
const named = (count: number) => Array.from({ length: count }, (_, at) => `job-${at}`);

test("workers with no GPU node and no setting run as many GPU jobs as their pools have headroom for", async () => {
  const s = await gpuScene(fleet);
  const [first, second] = s.workers;
  // The second worker's nodes stay on their way, so its headroom is spent on launches.
  await s.pool(first);
  await s.pool(second, { annotations: { [SCRIPT.launchSeconds]: "600" } });
  await s.queue();
  await Promise.all(named(24).map((name) => s.submit(name)));

  const all = async () => (await s.manager.client.list(workloads, { namespace: s.namespace })).items;
  await s.lookUntil("8 run and 8 are launching", async () => {
    const [running, status] = [(await all()).filter((each) => isIn(each, "Running")), await s.statusOf(second)];
    return running.length === 8 && status?.pools?.[0]?.launching?.[0]?.count === 8;
  });
  await s.look();
  await s.handle("admit", { type: "AdmissionDue" });
  await s.eventually("the rest wait for room", async () => {
    return (await all()).filter((each) => stored.waiting.read(each).code === "NoRoom").length === 8;
  });
  const sent = (await all()).filter(holdsQuota).map(({ status }) => status?.clusterName);
  expect(sent.sort()).toEqual([...Array(8).fill(first.name), ...Array(8).fill(second.name)]);
  expect((await all()).flatMap(evictionsOf)).toEqual([]);
  for (const worker of s.workers)
    expect((await s.statusOf(worker))?.pools).toMatchObject([{ headroom: { [GPU]: "0" } }]);
  expect((await s.statusOf(second))?.nodeShapes?.filter(({ allocatable }) => allocatable[GPU])).toEqual([]);

  const versions = async () =>
    (await s.manager.client.listMetadata(workerClusters)).map((each) => each.resourceVersion);
  const before = await versions();
  await s.look();
  expect(await versions()).toEqual(before);
});

test("after a stock-out a job starts on the second worker, and the next ten go straight there", async () => {
  const s = await gpuScene(fleet);
  const [first, second] = s.workers;
  await s.pool(first, { limits: { [GPU]: "16" }, stock: "g5.xlarge=0" });
  await s.pool(second, { limits: { [GPU]: "16" } });
  const costing = (name: string, cost: string | null) =>
    s.manager.client.patch(workerClusters, { name }, { spec: { properties: { cost } } });
  await Promise.all([costing(first.name, "1"), costing(second.name, "2")]);
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(async () => void (await Promise.all(s.workers.map(({ name }) => costing(name, null)))));
  await s.queue();

  await s.submit("early");
  await s.lookUntil("it has left", async () => evictionsOf(await s.workload("early")).length);
  const moved = await s.reaches("early", "PodsReady");
  expect([moved.status?.clusterName, evictionsOf(moved)]).toEqual([second.name, STOCK_OUT]);
  expect(await s.statusOf(first)).toMatchObject({
    shortages: [{ pool: s.namespace, capacityType: "on-demand", cause: "StockOut", failures: 1 }],
  });
  expect((await s.statusOf(first))?.cooldowns).toBeUndefined();

  await Promise.all(named(10).map((name) => s.submit(name)));
  for (const name of named(10)) {
    const workload = await s.reaches(name, "Admitted");
    expect([workload.status?.clusterName, evictionsOf(workload)]).toEqual([second.name, []]);
  }
});

test("in the example, spot falls back to on-demand within one worker", async () => {
  const s = await gpuScene(fleet);
  const [worker] = s.workers;
  async function apply(cluster: Cluster, file: string) {
    onTestFinished(async () => void (await kubectl(cluster, ["delete", "--wait=false", "-f", file])));
    expect(await kubectl(cluster, ["apply", "-f", file])).toMatchObject({ ok: true });
  }
  await apply(worker, "examples/autoscaling/pools.yaml");
  await s.look();
  for (const file of ["examples/queues.yaml", "examples/autoscaling/queue.yaml", "examples/autoscaling/job.yaml"])
    await apply(s.manager, file);

  const read = async () => (await s.manager.client.list(workloads, { namespace: "default" })).items[0];
  await s.lookUntil("it has left", async () => evictionsOf(await read()).length);
  await s.eventually("it has ended", async () => conditionOf(await read(), "Finished")?.reason === "Succeeded");
  const { status } = await read();
  expect([status?.clusterName, status?.admission?.podSetAssignments[0]?.flavors]).toEqual([
    worker.name,
    { [GPU]: "a10g-on-demand" },
  ]);
  expect(evictionsOf(await read())).toEqual(STOCK_OUT);
});

test("a gang gives up the half of its nodes that it got, and waits without quota", async () => {
  const s = await gpuScene(fleet);
  await s.pool(s.workers[0], { stock: "on-demand=1" });
  await s.queue();
  await s.submit("gang", { pods: 2, annotations: { [OPTION.partialStartTimeout]: "2s" } });
  await s.lookUntil("it waits for stock", async () => {
    const gang = await s.workload("gang");
    return gang && !holdsQuota(gang) && evictionsOf(gang).length && stored.waiting.read(gang).code === "Shortage";
  });
  expect(conditionOf(await s.workload("gang"), "Evicted")?.message).toContain("only some of its nodes");
  expect(await s.copies("gang")).toEqual([]);
});

test("a job leaves a node group that is backing off, and the group that serves it is learnt from its node", async () => {
  const s = await gpuScene(fleet);
  const [only, other] = s.workers;
  const group = (stock: string) => ({
    metadata: { name: s.namespace, annotations: { [SCRIPT.launchSeconds]: "1", [SCRIPT.stock]: stock } },
    spec: { instanceType: "g5.xlarge", maxSize: 2, labels: { scene: s.namespace } },
  });
  await s.create(nodeGroups, group("on-demand=0"), only);
  await s.lookUntil("its group is seen", async () => (await s.statusOf(only))?.pools?.[0]?.name.includes(s.namespace));
  await s.manager.client.patch(
    resourceFlavors,
    { name: s.namespace },
    { spec: { nodeLabels: { scene: s.namespace } } },
  );
  await s.queue([], { spec: { resourceGroups: quotaIn(s.namespace, { [GPU]: "1" }) } });
  await s.submit("train");
  await s.lookUntil("it has left", async () => evictionsOf(await s.workload("train")).length);

  await s.create(nodeGroups, group(""), other);
  const workload = await s.lookUntil("it runs", async () => {
    const found = await s.workload("train");
    return found && isIn(found, "Running") && (await s.statusOf(other))?.pools?.[0]?.instanceTypes ? found : undefined;
  });
  expect([workload.status?.clusterName, evictionsOf(workload)]).toEqual([other.name, STOCK_OUT]);
  expect((await s.statusOf(other))?.pools).toMatchObject([{ instanceTypes: ["g5.xlarge"], headroom: { nodes: 1 } }]);
});

test("a worker with the first release's rights keeps working, and doctor names those to add", async () => {
  const s = await gpuScene(fleet);
  const [worker] = s.workers;
  await s.pool(worker);
  const key = { name: "berth-worker" };
  const clusterRoles = resourceOf({ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: key });
  const { rules } = await worker.client.get(clusterRoles, key);
  const grant = (some: unknown) => worker.client.patch(clusterRoles, key, { rules: some });
  const record = () => s.manager.client.get(workerClusters, { name: worker.name });
  const findings = async () => judgePools(worker.name, await record());
  await grant(rules.filter(({ apiGroups }) => !/karpenter|eks/.test(apiGroups.join())));
  try {
    await s.lookUntil("doctor warns", async () => (await findings()).length);
    expect(JSON.stringify(await findings())).toContain("nodepools.karpenter.sh and nodeclaims.karpenter.sh");
    expect((await s.statusOf(worker))?.pools).toBeUndefined();
    expect(conditionOf(await record(), "Surveyed")?.status).toBe("True");
  } finally {
    await grant(rules);
  }
  await s.lookUntil("doctor is content", async () => !(await findings()).length);
  expect((await s.statusOf(worker))?.pools).toMatchObject([{ name: s.namespace, state: "Ready" }]);
});

test("a job without retries survives spot losses, seen or not, and then runs on demand; a drain still fails one", async () => {
  const s = await gpuScene(fleet);
  const [only] = s.workers;
  const { client } = only;
  await s.pool(only);
  const annotations = { [OPTION.maxSpotLosses]: "2" };
  const name = await s.queue(["spot", "on-demand"], { dispatch: [only.name], annotations });
  const wrong = { metadata: { annotations: { [OPTION.maxSpotLosses]: "few" } } };
  await expect(s.manager.client.patch(clusterQueues, { name }, wrong)).rejects.toThrow("must be a whole number");

  const losses = (count: number) => (count ? [{ reason: "Interrupted", underlyingCause: "Spot", count }] : []);
  async function podAfter(job: string, count: number) {
    await s.eventually(`${job} runs after ${count} losses`, async () => {
      const workload = await s.workload(job);
      expect(evictionsOf(workload)).toEqual(losses(count));
      return isIn(workload, "Running");
    });
    return (await s.livePods(job, only))[0];
  }
  const interrupt = ({ spec }: Pod) =>
    client.patch(nodes, { name: spec.nodeName }, { metadata: { annotations: { [SCRIPT.spotSeconds]: "0" } } });
  await Promise.all([s.submit("train"), s.submit("drained")]);
  await interrupt(await podAfter("train", 0));
  await evict(client, await podAfter("drained", 0));
  await s.jobReaches("drained", "Failed");
  const second = await podAfter("train", 1);

  // Without its hook Berth learns nothing until its next survey, which installs the hook again.
  for (const hook of await client.listMetadata(validatingWebhooks)) await client.delete(validatingWebhooks, hook);
  await interrupt(second);
  await s.eventually("its copy has failed, and pod and node are gone", async () => {
    const left = [await client.get(pods, second.metadata), await client.get(nodes, { name: second.spec.nodeName })];
    return holds(await s.job("train", only), "Failed") && !left.some(Boolean);
  });
  // Nor has it had the time to note that there was a pod.
  await client.patch(
    jobs,
    { namespace: s.namespace, name: "train" },
    { metadata: { annotations: { [MARK.podNodes]: null } } },
  );
  await s.look();
  const { spec } = await podAfter("train", 2);
  expect(spec.nodeSelector[NODE_LABEL.capacityType]).toBe("on-demand");
  expect(spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms).toMatchObject([
    {
      matchExpressions: expect.arrayContaining([{ key: NODE_LABEL.capacityType, operator: "NotIn", values: ["spot"] }]),
    },
  ]);
  expect((await s.job("train")).status.failed).toBeUndefined();

  await s.submit("batch", { spec: { completions: 2 } });
  await s.endPods("batch");
  const last = await s.eventually("its second pod runs", async () => {
    const { succeeded, ready } = (await s.job("batch")).status;
    return succeeded && ready && (await s.livePods("batch", only))[0];
  });
  await interrupt(last);
  await s.eventually("that pod is replaced", async () =>
    (await s.livePods("batch", only)).some(({ metadata }) => metadata.uid !== last.metadata.uid),
  );
  await s.endPods("batch");
  await s.jobReaches("batch", "Complete");
  expect(evictionsOf(await s.workload("batch"))).toEqual([]);
});
