import { expect, test } from "vitest";
import { configMaps, namespaces, pods, resourceQuotas, volumeClaims } from "../../lib/model/api/core.ts";
import { localQueues, resourceFlavors } from "../../lib/model/api/kueue.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { deny } from "../../lib/model/webhooks/review.ts";
import { aJob, jobs, scene } from "../support/index.ts";
import { patchWorkload, pinned, waitsBecause, webhookOn } from "./tools.ts";

/** Submits a job that only worker-1 may run and one that may run anywhere, and gives why the first cannot. */
async function bothWays(s, request, pattern) {
  await s.submit("free", request);
  expect((await s.running("free")).name).toBe("worker-2");
  await s.submit("tied", { ...request, ...pinned("worker-1") });
  return waitsBecause(s, "tied", pattern);
}

test("a stranger's Job of the same name is left alone, and the job goes to the next worker", async () => {
  const s = await scene();
  await s.queue();
  const [first] = s.workers;
  const strangers = await Promise.all(
    ["free", "tied"].map((name) => s.create(jobs, aJob(s.namespace, name, { queue: null }), first)),
  );
  await bothWays(s, {}, /worker-1.*is not Berth's/);
  for (const name of ["free", "tied"]) await s.manager.client.delete(jobs, { namespace: s.namespace, name });
  await s.eventually("the copy is gone", async () => !(await s.job("free", s.workers[1])));
  await s.invoke("collect-garbage");
  for (const { metadata } of strangers) expect((await s.job(metadata.name, first)).metadata.uid).toBe(metadata.uid);
});

test("a webhook that refuses the copy sends the job to the next worker", async () => {
  const s = await scene();
  await s.queue();
  await webhookOn(s, s.workers[0], deny("no images from example.com"));
  await bothWays(s, {}, /worker-1.*no images from example.com/);
});

test("a ResourceQuota that would refuse the pods sends the job to the next worker", async () => {
  const s = await scene();
  await s.queue();
  const hard = { "requests.cpu": "2" };
  const [first] = s.workers;
  // Its controller counts what is used, and would correct a figure that the test wrote.
  const { template } = aJob(s.namespace, "", { requests: { cpu: "1500m" } }).spec;
  await s.create(pods, { metadata: { name: "stranger" }, spec: template.spec }, first);
  const { metadata } = await s.create(resourceQuotas, { metadata: { name: "tight" }, spec: { hard } }, first);
  await s.eventually(
    "the pod is counted",
    async () => (await first.client.get(resourceQuotas, metadata)).status.used["requests.cpu"] === "1500m",
  );
  await bothWays(s, {}, /ResourceQuota tight has 500m requests.cpu left, and the job needs 1/);
});

test("a webhook that edits the copy is tolerated", async () => {
  const s = await scene();
  await s.queue({ dispatch: ["worker-1"] });
  const patch = [{ op: "replace", path: "/spec/template/spec/containers/0/image", value: "mirror.example.com/task" }];
  await webhookOn(s, s.workers[0], { allowed: true, patch });
  await s.submit("edited");
  const [pod] = await s.livePods("edited", await s.running("edited"));
  expect(pod.spec.containers[0].image).toBe("mirror.example.com/task");
  await s.endPods("edited");
  await s.jobReaches("edited", "Complete");
});

test("a worker that lacks what the job names is left out until it has it, and the job blocks nobody", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "2" }, spec: { queueingStrategy: "StrictFIFO" } });
  await s.create(configMaps, { metadata: { name: "settings" } }, s.workers[1]);
  const volumes = [
    { name: "settings", configMap: { name: "settings" } },
    { name: "extra", configMap: { name: "extra", optional: true } },
  ];
  expect(await bothWays(s, { podSpec: { volumes } }, /worker-1/)).toContain(`ConfigMap ${s.namespace}/settings`);
  await s.submit("behind");
  await s.endPods("behind");

  await s.create(configMaps, { metadata: { name: "settings" } }, s.workers[0]);
  await s.invoke("sweep");
  expect((await s.running("tied")).name).toBe("worker-1");
});

test("a worker that lacks the job's namespace is left out until it has it", async () => {
  const s = await scene();
  const clusterQueue = await s.queue({ dispatch: ["worker-1"] });
  const [{ client: manager }, { client: worker }] = [s.manager, s.workers[0]];
  const namespace = `${s.namespace}-new`;
  await manager.create(namespaces, { metadata: { name: namespace } });
  await s.create(localQueues, { metadata: { namespace, name: "main" }, spec: { clusterQueue } });
  await s.create(jobs, aJob(namespace, "early"));
  const workload = async () => (await manager.list(workloads, { namespace })).items[0];
  await waitsBecause({ ...s, workload }, "early", new RegExp(`worker-1.*Namespace ${namespace}`));

  await worker.create(namespaces, { metadata: { name: namespace } });
  await s.invoke("sweep");
  await s.eventually("it starts", async () => !(await worker.get(jobs, { namespace, name: "early" })).spec.suspend);
});

test("a requeued job with a volume claim stays on its worker", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "9" } });
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  for (const worker of s.workers)
    await worker.client.create(volumeClaims, { metadata: { namespace: s.namespace, name: "data" }, spec });
  await s.submit("stateful", {
    podSpec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] },
  });
  const home = await s.running("stateful");
  await patchWorkload(s, "stateful", { spec: { active: false } });
  await s.reaches("stateful", "QuotaReserved", "False");
  for (const name of ["a", "b", "c"]) await s.submit(name, pinned(home.name)).then(() => s.running(name));
  await patchWorkload(s, "stateful", { spec: { active: true } });
  expect(await s.running("stateful")).toBe(home);
});

test("the flavor that is charged is the flavor that the pods use", async () => {
  const s = await scene();
  const toleration = { key: "spot", operator: "Exists", effect: "NoSchedule" };
  await s.manager.client.patch(
    resourceFlavors,
    { name: s.namespace },
    { spec: { nodeLabels: { pool: "a" }, tolerations: [toleration] } },
  );
  await s.queue();
  await s.submit("flavored");
  const [pod] = await s.livePods("flavored", await s.running("flavored"));
  expect(pod.spec.nodeSelector).toEqual({ pool: "a" });
  expect(pod.spec.tolerations).toContainEqual(toleration);
  await s.endPods("flavored");
  await s.jobReaches("flavored", "Complete");
});

test("a Workload that loses its owner reference goes back to its job, whose copy runs on", async () => {
  const s = await scene();
  await s.queue();
  await s.submit("steady");
  const worker = await s.running("steady");
  const { uid } = (await s.job("steady", worker)).metadata;
  await patchWorkload(s, "steady", { metadata: { ownerReferences: null } });
  await s.reaches("steady", "Admitted");
  await s.endPods("steady");
  await s.jobReaches("steady", "Complete");
  expect((await s.job("steady", worker)).metadata.uid).toBe(uid);
});

test("a job that grows while it runs is stopped and queued anew", async () => {
  const s = await scene();
  await s.queue({ quota: { cpu: "2" } });
  await s.submit("growing", { spec: { completions: 5 } });
  await s.running("growing");
  await s.manager.client.patch(jobs, { namespace: s.namespace, name: "growing" }, { spec: { parallelism: 3 } });
  await waitsBecause(s, "growing", /\b3\b/);
  expect(await s.copies("growing")).toEqual([]);
});
