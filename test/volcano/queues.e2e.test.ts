import { afterAll, beforeAll, expect, test } from "vitest";
import { holds } from "../../lib/model/api/conditions.ts";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { messageOf } from "../../lib/model/api/problems.ts";
import { volcanoQueues } from "../../lib/model/api/volcano.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { holdsQuota, isIn } from "../../lib/model/workload/phase.ts";
import { aJob, eventually, jobs, scene, startFleet } from "../support/index.ts";
import { cpu } from "./builders.ts";

// Queues share one pool, so these tests have a fleet to themselves and take turns. Events alone drive it.
let fleet: Awaited<ReturnType<typeof startFleet>>;
beforeAll(async () => {
  fleet = await startFleet({ workers: 1, schedules: false });
  await fleet.manager.client.create(volcanoQueues, { metadata: { name: "root" }, spec: { capability: cpu(4) } });
});
afterAll(() => fleet?.stop());

const named = (queue: string) => ({ "scheduling.volcano.sh/queue-name": queue });
const read = (name: string) => fleet.manager.client.get(volcanoQueues, { name });
const edit = (name: string, spec: object) => fleet.manager.client.patch(volcanoQueues, { name }, { spec });

const shows = (name: string, status: object) =>
  eventually(`Queue ${name} shows ${JSON.stringify(status)}`, async () => {
    expect((await read(name))?.status).toMatchObject(status);
    return true;
  });

/** A scene on an idle pool of four CPUs, with these Queues. */
async function withQueues(specs: Record<string, object | undefined>) {
  await shows("root", { pending: 0, inqueue: 0, running: 0 });
  const s = await scene(fleet);
  for (const [name, spec] of Object.entries(specs)) await s.create(volcanoQueues, { metadata: { name }, spec });
  const send = (name: string, queue: string, requests = { cpu: "1" }) =>
    s.submit(name, { queue: null, annotations: named(queue), requests });
  /** Their events may overtake each other, so each is in line before the next is sent. */
  async function fill(queue: string, count: number) {
    for (let index = 0; index < count; index++) {
      const { metadata } = await send(`${queue}-${index}`, queue);
      await eventually(`${metadata.name} has a Workload`, () => s.workload(metadata.name));
    }
  }
  /** The Workloads that hold quota, and those that were ever evicted. */
  async function tally(queue: string) {
    const { items } = await s.manager.client.list(workloads, { namespace: s.namespace });
    const own = items.filter(({ spec }) => spec.queueName === `volcano-${queue}`);
    const evicted = own.filter((each) => isIn(each, "Stopping") || each.status?.schedulingStats?.evictions?.length);
    return { holding: own.filter(holdsQuota).length, evicted: evicted.length };
  }
  function refusalByLabel(queue: string) {
    const job = aJob(s.namespace, "by-label", { queue: `volcano-${queue}` });
    const attempt = () => s.manager.client.with({ dryRun: true }).create(jobs, job);
    return eventually("a job with the queue label is refused", () => attempt().then(() => "", messageOf));
  }
  return { ...s, send, fill, tally, refusalByLabel };
}

test("the webhooks default and validate Queues", async () => {
  const s = await withQueues({ bare: undefined, kept: { reclaimable: false, weight: 0 } });
  expect((await read("bare"))?.spec).toMatchObject({ state: "Open", reclaimable: true, weight: 1 });
  expect((await read("kept"))?.spec).toMatchObject({ state: "Open", reclaimable: false, weight: 1 });
  const orphan = { metadata: { name: "orphan" }, spec: { parent: "nobody" } };
  await expect(s.create(volcanoQueues, orphan)).rejects.toThrow(/validatequeue.volcano.sh.*nobody.*does not exist/);
  await expect(edit("bare", { deserved: cpu(2), capability: cpu(1) })).rejects.toThrow("above its capability");
  await expect(edit("bare", { state: "Closing" })).rejects.toThrow("spec.state");
  await shows("default", { state: "Open" });
  await expect(s.manager.client.delete(volcanoQueues, { name: "default" })).rejects.toThrow("built in");
});

test("a job names its queue on itself or on its template, and not two", async () => {
  const s = await withQueues({ team: {}, member: { parent: "team" } });
  const requests = { cpu: "1", memory: "1Gi", "example.com/seat": "1" };
  await s.submit("template", { queue: null, podAnnotations: named("member"), requests });
  await s.send("owner", "member");
  for (const name of ["template", "owner"]) expect((await s.running(name)).name).toBe("worker-1");
  await shows("team", { running: 2, allocated: { ...requests, cpu: "2" } });

  const torn = { queue: null, annotations: named("member"), podAnnotations: named("default") };
  await expect(s.submit("torn", torn)).rejects.toThrow("both member and default");
  await expect(s.send("lost", "nowhere")).rejects.toThrow("Queue nowhere does not exist");
  await expect(s.send("inner", "team")).rejects.toThrow("has children (member)");
  await expect(s.send("top", "root")).rejects.toThrow("takes no jobs");
});

test("a closed queue refuses a job and drains to Closed", async () => {
  const s = await withQueues({ shop: { capability: cpu(1) } });
  await s.send("first", "shop");
  await s.running("first");
  await s.send("second", "shop");
  await edit("shop", { state: "Closed" });
  await expect(s.send("late", "shop")).rejects.toThrow("Queue shop is closed");
  await shows("shop", { state: "Closing", running: 1, pending: 1 });
  expect(await s.refusalByLabel("shop")).toContain("Queue shop is closed");
  await edit("shop", { weight: 2 });

  await s.endPods("first");
  await s.endPods("second");
  await shows("shop", { state: "Closed", running: 0, pending: 0, completed: 2 });
  await edit("shop", { state: "Open" });
  await eventually("it takes a job again", () => s.send("again", "shop"));
  await s.running("again");
});

test("jobs outlive their Queue, and one made again waits for them", async () => {
  const s = await withQueues({ brief: {} });
  await s.send("stays", "brief");
  await s.running("stays");
  await s.manager.client.delete(volcanoQueues, { name: "brief" });
  await s.handle("reconcile-queue", { type: "QueueChanged" });
  expect(await s.refusalByLabel("brief")).toContain("Queue brief does not exist");
  await s.create(volcanoQueues, { metadata: { name: "brief" }, spec: { state: "Closed" } });
  await shows("brief", { state: "Closing", running: 1 });
  expect(await s.tally("brief")).toEqual({ holding: 1, evicted: 0 });

  await s.manager.client.delete(jobs, { namespace: s.namespace, name: "stays" });
  await shows("brief", { state: "Closed" });
  await s.manager.client.delete(volcanoQueues, { name: "brief" });
  const projection = () => s.manager.client.get(clusterQueues, { name: "volcano-brief" });
  await eventually("its ClusterQueue is gone", async () => !(await projection()));
});

test("weights 1 and 3 converge on 1:3", async () => {
  const s = await withQueues({ light: { weight: 1 }, heavy: { weight: 3 } });
  await s.fill("light", 4);
  await shows("light", { running: 4 });
  await s.fill("heavy", 4);
  await shows("heavy", { running: 3, pending: 1 });
  await shows("light", { running: 1, pending: 3 });
  await s.handle("admit", { type: "AdmissionDue" });
  expect([await s.tally("light"), await s.tally("heavy")]).toEqual([
    { holding: 1, evicted: 3 },
    { holding: 3, evicted: 0 },
  ]);
});

test("a queue that is not reclaimable loses no job, until it is", async () => {
  const s = await withQueues({ safe: { reclaimable: false }, owed: { deserved: cpu(4) } });
  await s.fill("safe", 3);
  await shows("safe", { running: 3 });
  await s.fill("owed", 2);
  await shows("owed", { running: 1, pending: 1 });
  await s.reaches("owed-1", "QuotaReserved", "False");
  expect(await s.tally("safe")).toEqual({ holding: 3, evicted: 0 });

  await edit("safe", { reclaimable: true });
  await shows("owed", { running: 2 });
  expect(await s.tally("safe")).toEqual({ holding: 2, evicted: 1 });
});

test("a guarantee is withheld while idle, and a parent's capability binds its children", async () => {
  const s = await withQueues({
    idle: { deserved: cpu(1), guarantee: { resource: cpu(1) } },
    org: { capability: cpu(2) },
    left: { parent: "org" },
    right: { parent: "org" },
  });
  await eventually("the last Queue is Ready", async () => holds((await read("right")) ?? {}, "Ready"));
  await s.fill("left", 2);
  await s.fill("right", 2);
  await shows("right", { running: 1, pending: 1 });
  await shows("org", { running: 2, pending: 2 });
  await edit("org", { capability: null });
  await shows("org", { running: 3, pending: 1 });
  await s.reaches("right-0", "Admitted");
  await s.handle("admit", { type: "AdmissionDue" });
  expect((await s.tally("left")).holding + (await s.tally("right")).holding).toBe(3);

  await edit("org", { state: "Closed" });
  await expect(s.send("late", "left")).rejects.toThrow("because org above it is");
  await shows("left", { state: "Closing" });
});

test("the queue with the higher priority is admitted first", async () => {
  const shielded = { reclaimable: false };
  const s = await withQueues({ full: shielded, low: shielded, high: { ...shielded, priority: 5 } });
  for (const name of ["full", "low", "high"]) {
    await s.send(name, name, { cpu: "4" });
    await shows(name, name === "full" ? { running: 1 } : { pending: 1 });
  }
  await s.endPods("full");
  await s.running("high");
  expect(await s.tally("low")).toEqual({ holding: 0, evicted: 0 });
});
