import { expect, onTestFinished, test } from "vitest";
import { workerClusters } from "../../lib/model/api/berth.ts";
import { rayJob } from "../../lib/model/jobs/kinds/ray-job.ts";
import { eventually } from "../support/index.ts";
import { serveKind } from "../support/serve-kind.ts";
import { stage, without } from "./direct.ts";
import { NO_VIOLATIONS } from "./observer.ts";
import { holds } from "./watch.ts";

const onWorkload = (namespace, { functionName, url }) =>
  functionName === "dispatch" && url.pathname.includes(`/${namespace}/workloads/`);
const rereads = (namespace) => (call) => onWorkload(namespace, call) && call.method === "GET";
const only = ({ name }) => ({ annotations: { "berth.dev/clusters": name } });
const sendsTo = (fleet, { name }, namespace, { functionName, url }) =>
  functionName === "dispatch" &&
  url.origin === fleet.proxies[name].server &&
  url.pathname.includes(`/${namespace}/jobs`);

/** Takes the job's quota back, and queues it again for `worker`. */
async function requeue(s, worker) {
  await s.editWorkload("train", { spec: { active: false } });
  await s.until("train", "has given up its quota", ({ admission }) => !admission);
  await s.editJob("train", { metadata: only(worker) });
  const isSteered = async () => (await s.workload("train")).metadata.annotations["berth.dev/clusters"] === worker.name;
  await eventually("its Workload follows", isSteered);
  await s.editWorkload("train", { spec: { active: true } });
}

/** A copy is created on the first worker when the job has long moved on to the second. */
async function createLate(fleet, s) {
  const [first, second] = fleet.workers;
  const { frozen, thaw } = s.freezeAt((call) => sendsTo(fleet, first, s.namespace, call) && call.method === "POST");
  await s.submit("train", only(first));
  const { pid } = await frozen;
  s.rules.set(
    (call) => call.pid !== pid && sendsTo(fleet, first, s.namespace, call) && call.method === "POST",
    () => ({ kind: "killBefore" }),
  );
  await requeue(s, second);
  await s.runsOn(second, "train");
  return thaw;
}

export function dispatchProtocol(fleetOf) {
  test("a copy that is created late loses the claim, never starts, and is collected", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    const thaw = await createLate(fleet, s);
    // It reads the Workload again only once its claim has been refused.
    await thaw(rereads(s.namespace));
    expect((await s.copyOn(fleet.workers[0], "train")).spec.suspend).toBe(true);
    await fleet.invoke("collect-garbage");
    await eventually("the late copy is gone", async () => !(await s.copyOn(fleet.workers[0], "train")));
    expect((await s.copyOn(fleet.workers[1], "train")).metadata.deletionTimestamp).toBeUndefined();
    expect(await s.observer.violations()).toEqual(NO_VIOLATIONS);
  });

  test("without the claim, the same schedule turns the observer red", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    await without(fleet, "claim");
    await (await createLate(fleet, s))();
    const found = await eventually("the observer objects", async () => {
      const { doubleRuns, earlyReleases } = await s.observer.violations();
      return doubleRuns.length > 0 && earlyReleases.length > 0 && [...doubleRuns, ...earlyReleases];
    });
    expect(found).toEqual(["train had live pods of two copies", "train had a live pod after its quota was released"]);
  });

  test("a start that lands late does not start the next copy of that name", async () => {
    const fleet = fleetOf();
    const [worker] = fleet.workers;
    const s = await stage(fleet);
    const starts = (call) => sendsTo(fleet, worker, s.namespace, call) && call.body.includes('"suspend":false');
    const { frozen, thaw } = s.freezeAt(starts);
    await s.submit("train", only(worker));
    await frozen;
    const { uid } = (await s.copyOn(worker, "train")).metadata;
    const checked = Promise.withResolvers();
    s.rules.set(starts, () => checked.promise);
    await requeue(s, worker);
    await eventually(
      "there is a new copy",
      async () => ((await s.copyOn(worker, "train"))?.metadata.uid ?? uid) !== uid,
    );
    await thaw();
    expect((await s.copyOn(worker, "train")).spec.suspend).toBe(true);
    checked.resolve();
    await s.runsOn(worker, "train");
  });

  test("a copy with an older stamp is deleted, never adopted", async () => {
    const fleet = fleetOf();
    const [first] = fleet.workers;
    const s = await stage(fleet);
    await (await createLate(fleet, s))(rereads(s.namespace));
    const { uid } = (await s.copyOn(first, "train")).metadata;
    s.rules.clear();
    await requeue(s, first);
    expect((await s.runsOn(first, "train")).metadata.uid).not.toBe(uid);
    expect(await s.observer.violations()).toEqual(NO_VIOLATIONS);
  });

  test("a deletion that lands after its copy has finished is refused, and the work does not run again", async () => {
    const fleet = fleetOf();
    const [worker] = fleet.workers;
    const s = await stage(fleet);
    await s.submit("train", only(worker));
    await s.runsOn(worker, "train");
    const checked = Promise.withResolvers();
    const deletes = (call) => sendsTo(fleet, worker, s.namespace, call) && call.method === "DELETE";
    const deleting = Promise.withResolvers();
    s.rules.set(deletes, () => deleting.resolve() ?? checked.promise);
    await s.editWorkload("train", { spec: { active: false } });
    await deleting.promise;
    // No other invocation may record the result first.
    s.rules.set(
      (call) => call.functionName === "dispatch" && call.method === "GET" && call.url.pathname.includes(s.namespace),
      () => checked.promise,
    );
    await s.succeedOn(worker);
    await eventually("the copy completes", async () => holds(await s.copyOn(worker, "train"), "Complete"));
    checked.resolve();
    await s.until("train", "has finished", (status) => holds({ status }, "Finished"));
    expect(await s.observer.violations()).toEqual(NO_VIOLATIONS);
  });

  test("an eviction that meets a blip of its worker goes on without a sweep", async () => {
    const fleet = fleetOf();
    const [worker] = fleet.workers;
    const s = await stage(fleet);
    await s.submit("train", only(worker));
    await s.runsOn(worker, "train");
    let firstAtMs;
    s.rules.set(
      (call) => sendsTo(fleet, worker, s.namespace, call) && call.method === "DELETE",
      () => {
        firstAtMs ??= Date.now();
        return Date.now() - firstAtMs < 900 ? { kind: "refuse", status: 503 } : undefined;
      },
    );
    await s.editWorkload("train", { spec: { active: false } });
    await s.until("train", "has given up its quota", ({ admission }) => !admission);
    expect(await s.copyOn(worker, "train")).toBeUndefined();
  });

  test("a drain that meets a conflict goes on without a sweep", async () => {
    const fleet = fleetOf();
    const [worker] = fleet.workers;
    const s = await stage(fleet);
    const setDrain = (drain) => fleet.manager.client.patch(workerClusters, { name: worker.name }, { spec: { drain } });
    await s.submit("train", only(worker));
    await s.runsOn(worker, "train");
    let writes = 0;
    s.rules.set(
      ({ functionName, method, url }) =>
        functionName === "reconcile-cluster" &&
        method === "PATCH" &&
        url.pathname.includes(`/${s.namespace}/workloads/`),
      () => (++writes <= 3 ? { kind: "refuse", status: 409 } : undefined),
    );
    onTestFinished(() => setDrain(null));
    await setDrain(true);
    await s.until("train", "has given up its quota", ({ admission }) => !admission);
    expect([writes > 3, await s.copyOn(worker, "train")]).toEqual([true, undefined]);
  });

  test.each([
    ["the dry run that tries its hook", ({ url }) => url.searchParams.has("dryRun")],
    ["the list of an operator's kind", ({ url }) => url.pathname.endsWith("/rayjobs")],
  ])("a worker stays reachable and hooked although %s fails", async (_, matches) => {
    const fleet = fleetOf();
    const [{ name }] = fleet.workers;
    const s = await stage(fleet);
    await serveKind(fleet.workers[0], rayJob);
    const look = () => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name });
    await look();
    let refusals = 0;
    s.rules.set(
      (call) => call.url.origin === fleet.proxies[name].server && matches(call),
      () => ++refusals && { kind: "refuse", status: 500 },
    );
    await look();
    const { status } = await fleet.manager.client.get(workerClusters, { name });
    expect([refusals > 0, status.lostSince, status.mode]).toEqual([true, undefined, "Hook"]);
  });

  test("a release that lands late takes nothing from the next reservation", async () => {
    const fleet = fleetOf();
    const [worker] = fleet.workers;
    const s = await stage(fleet);
    await s.submit("train", only(worker));
    await s.runsOn(worker, "train");
    const { frozen, thaw } = s.freezeAt(
      (call) => onWorkload(s.namespace, call) && call.body.includes('"admission":null'),
    );
    await s.editWorkload("train", { spec: { active: false } });
    await frozen;
    const { metadata, status } = await s.workload("train");
    expect([status.clusterName, await s.copyOn(worker, "train")]).toEqual([worker.name, undefined]);
    await fleet.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload: metadata.name });
    await requeue(s, worker);
    await s.runsOn(worker, "train");
    await thaw(rereads(s.namespace));
    expect((await s.workload("train")).status.clusterName).toBe(worker.name);
    expect(await s.observer.violations()).toEqual(NO_VIOLATIONS);
  });

  test("an invocation that stalls before it reads the copy does not take a newer one for stale", async () => {
    const fleet = fleetOf();
    const [worker] = fleet.workers;
    const s = await stage(fleet);
    await s.submit("train", only(worker));
    await s.runsOn(worker, "train");
    const isRead = (call) => sendsTo(fleet, worker, s.namespace, call) && call.method === "GET";
    const { frozen, thaw } = s.freezeAt(isRead);
    const { name: workload } = (await s.workload("train")).metadata;
    const stalled = fleet.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload });
    await frozen;
    await requeue(s, worker);
    const { uid } = (await s.runsOn(worker, "train")).metadata;
    await Promise.all([thaw(rereads(s.namespace)), stalled]);
    expect((await s.runsOn(worker, "train")).metadata.uid).toBe(uid);
  });

  test("the collector reads copies first and Workloads second, and spares a copy that awaits its claim", async () => {
    const fleet = fleetOf();
    const [worker] = fleet.workers;
    const s = await stage(fleet);
    const collector = s.freezeAt(
      ({ functionName, url }) =>
        functionName === "collect-garbage" &&
        url.origin === fleet.proxies[worker.name].server &&
        url.pathname === "/apis/batch/v1/jobs",
    );
    const collecting = fleet.invoke("collect-garbage");
    await collector.frozen;
    const collected = Promise.withResolvers();
    const claiming = Promise.withResolvers();
    s.rules.set(
      (call) => onWorkload(s.namespace, call) && call.body.includes('"clusterName"'),
      () => claiming.resolve() ?? collected.promise,
    );
    await s.submit("train", only(worker));
    await claiming.promise;
    const { uid } = (await s.copyOn(worker, "train")).metadata;
    await Promise.all([collector.thaw(), collecting]);
    collected.resolve();
    expect((await s.runsOn(worker, "train")).metadata.uid).toBe(uid);
  });
}
