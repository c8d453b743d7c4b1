import { expect, test } from "vitest";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { resourceFlavors } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { priority, waitsBecause } from "../dispatch/tools.ts";
import { jobs } from "../support/index.ts";
import { aPod, aService, deployments, PREEMPTS, statefulSets } from "./builders.ts";
import { stage } from "./stage.ts";

async function local(cpu, spec) {
  const s = await stage();
  await s.queue({ quota: { cpu }, dispatch: false, spec });
  return s;
}

test("a pod waits behind a gate, starts with its flavor, and is let go when it ends", async () => {
  const s = await local("1");
  await s.manager.client.patch(resourceFlavors, { name: s.namespace }, { spec: { nodeLabels: { pool: "a" } } });
  const made = await s.create(pods, aPod("first"));
  expect([made.spec.schedulingGates, made.metadata.finalizers]).toEqual([
    [{ name: KUEUE.admissionGate }],
    [KUEUE.managed],
  ]);
  expect((await s.has("first", 1, 0))[0].spec.nodeSelector).toEqual({ pool: "a" });
  await s.create(pods, aPod("second"));
  await s.create(pods, aPod("third"));
  await waitsBecause(s, "third", /cpu|turn/);

  await s.remove(pods, "second");
  await s.has("second", 0, 0);
  await s.end("first", "Failed");
  expect(conditionOf(await s.reaches("first", "Finished"), "Finished").reason).toBe("Failed");
  await s.has("third", 1, 0);
  await s.eventually("its finalizer is off", async () => !(await s.podsOf("first"))[0].metadata.finalizers);
  await Promise.all(["first", "third"].map((name) => s.remove(pods, name)));
  await s.noneLeft();
});

test("a group starts whole, has a failed member replaced, gives quota back and drops a surplus pod", async () => {
  const s = await local("4");
  const member = (name, cpu) => s.create(pods, aPod(name, { group: "ring", size: 3, cpu }));
  await member("leader", "2");
  await member("a");
  await waitsBecause(s, "ring", /1 more of its pods/);
  await s.has("ring", 0, 2);
  await member("b");
  await s.has("ring", 3, 0);
  expect((await s.workload("ring")).spec.podSets.map(({ count }) => count).sort()).toEqual([1, 2]);

  await s.create(pods, aPod("behind"));
  await s.end("a", "Failed");
  await member("a-again");
  await s.has("ring", 3, 0);
  await s.has("behind", 0, 1);
  await member("surplus");
  await s.has("ring", 3, 0);

  // A success counts although its pod is deleted at once, and that pod is not kept.
  await s.end("b", "Succeeded");
  await s.remove(pods, "b");
  await s.has("behind", 1, 0);
  await s.eventually(
    "b is gone",
    async () => !(await s.manager.client.get(pods, { namespace: s.namespace, name: "b" })),
  );
  for (const name of ["a-again", "leader"]) await s.end(name, "Succeeded");
  expect(conditionOf(await s.reaches("ring", "Finished"), "Finished").message).toBe("3 of its 3 pods succeeded.");
  await s.eventually("no finalizer is left", async () =>
    (await s.podsOf("ring")).every(({ metadata }) => !metadata.finalizers),
  );
});

test("a Deployment, a group and a Job share one quota, and priority decides among them", async () => {
  const s = await local("4", PREEMPTS);
  await s.create(deployments, aService("serve", 3));
  await s.has("serve", 3, 0);
  await s.submit("batch", { labels: await priority(s, 50) });
  await s.running("batch");

  const labels = await priority(s, 100);
  for (const name of ["a", "b"]) await s.create(pods, aPod(name, { group: "urgent", size: 2, labels }));
  await s.has("urgent", 2, 0);
  await s.has("serve", 1, 2);
  expect((await s.job("batch")).spec.suspend).toBe(false);

  await s.create(pods, aPod("top", { cpu: "4", labels: await priority(s, 200) }));
  await s.has("top", 1, 0);
  await Promise.all([s.has("serve", 0, 3), s.has("urgent", 0, 0), waitsBecause(s, "urgent", /2 more of its pods/)]);
  expect((await s.job("batch")).spec.suspend).toBe(true);
  await s.end("top", "Succeeded");
  await Promise.all([s.has("serve", 3, 0), s.running("batch")]);
});

test("a StatefulSet is admitted whole by its first pod, and changes size only through 0", async () => {
  const s = await local("3");
  await s.create(statefulSets, aService("db", 2));
  const [{ metadata }] = await s.has("db", 1, 0);
  const [workload] = await s.workloads();
  expect(workload.status.admission.podSetAssignments).toMatchObject([{ name: "main", count: 2 }]);
  const ready = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  await s.manager.client.patchStatus(pods, { ...metadata, resourceVersion: "" }, ready);
  await s.has("db", 2, 0);

  await expect(s.edit(statefulSets, "db", { spec: { replicas: 3 } })).rejects.toThrow("only from or to 0 replicas");
  await s.edit(statefulSets, "db", { spec: { replicas: 0 } });
  await s.noneLeft();
  await s.edit(statefulSets, "db", { spec: { replicas: 4 } });
  await s.has("db", 0, 1);
  await waitsBecause(s, workload.metadata.name, /never grant more than 3/);
});

test.each([
  ["a size that is no number", { group: "g", size: "many" }, "must be a whole number"],
  ["a size without a group", { size: 2 }, `and no ${KUEUE.podGroup}`],
  ["another size than its group's", { group: "ring", size: 3 }, "its size is 3, and that of its group is 2"],
  ["another queue", { group: "ring", size: 2, labels: { [KUEUE.queueName]: "other" } }, "its queue is other"],
  ["a node of its own", { spec: { nodeName: "n" } }, "spec.nodeName"],
  [
    "a claim that others may share",
    { spec: { resourceClaims: [{ name: "a", resourceClaimName: "a" }] } },
    "names a ResourceClaim",
  ],
  ["a queue that sends jobs away", { labels: { [KUEUE.queueName]: "away" } }, "runs where it is made"],
])("a pod with %s is refused at creation", async (_, request, cause) => {
  const s = await local("1");
  if (request.labels?.[KUEUE.queueName] === "away") await s.queue({ name: "away" });
  await s.create(pods, aPod("first", { group: "ring", size: 2 }));
  await expect(s.create(pods, aPod("second", request))).rejects.toThrow(cause);
});

test("the pods of a queued Job are not queued again, although they carry its label", async () => {
  const s = await local("1");
  const template = { ...aPod("unused"), metadata: { labels: { [KUEUE.queueName]: "main", app: "train" } } };
  await s.create(jobs, { metadata: aPod("train").metadata, spec: { template } });
  await s.has("train", 1, 0);
  expect(await s.workloads()).toHaveLength(1);
});

test("an elastic Job grows when quota allows and shrinks at once, and no pod restarts", async () => {
  const s = await local("4");
  const template = { ...aPod("unused"), metadata: { labels: { app: "sweep" } } };
  const { metadata } = aPod("sweep", { annotations: { [KUEUE.elasticJob]: "true" } });
  await s.create(jobs, { metadata, spec: { parallelism: 2, completions: 100, template } });
  const first = (await s.has("sweep", 2, 0)).map((pod) => pod.metadata.uid);
  await s.create(pods, aPod("other", { cpu: "2" }));
  await s.has("other", 1, 0);

  await s.edit(jobs, "sweep", { spec: { parallelism: 4 } });
  await s.reaches("sweep", "berth.dev/Growing");
  await s.has("sweep", 2, 2);
  await s.end("other", "Succeeded");
  expect((await s.has("sweep", 4, 0)).map((pod) => pod.metadata.uid)).toEqual(expect.arrayContaining(first));

  await s.create(pods, aPod("next", { cpu: "3" }));
  await s.edit(jobs, "sweep", { spec: { parallelism: 1 } });
  await Promise.all([s.has("sweep", 1, 0), s.has("next", 1, 0)]);
  expect((await s.workload("sweep")).status.schedulingStats).toBeUndefined();
});
