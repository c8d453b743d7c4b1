import { expect, onTestFinished, test } from "vitest";
import { KUEUE_LEADER_LEASE } from "../../lib/clients/manager/control.ts";
import { leases } from "../../lib/model/api/core.ts";
import { eventually } from "../support/index.ts";
import { backdateLease, expireLease, readLease, restartWriter, stage, without } from "./direct.ts";
import { holds } from "./watch.ts";

const NO_TIME_LEFT = {
  names: ["admit"],
  passages: [["const TIME_TO_LEAVE_MS = 30_000", "const TIME_TO_LEAVE_MS = Infinity"]],
};

const listsWorkloads = ({ functionName, url }) =>
  functionName === "admit" && url.pathname.endsWith("/workloads") && !url.searchParams.has("watch");
const writesTo = ({ functionName, method, url }, namespace, job) =>
  functionName === "admit" && method === "PATCH" && url.pathname.includes(`/${namespace}/workloads/job-${job}-`);
const isStatus = ({ url }) => url.pathname.endsWith("/status");
const reserves = (namespace, job) => (call) => writesTo(call, namespace, job) && call.body.includes('"admission":{');
const onLease = ({ method, url }) => method === "PATCH" && url.pathname.endsWith("/leases/berth-admit");
const announces = (namespace) => (call) => onLease(call) && call.body.includes(namespace);

/** Freezes the writer as it reserves for `slow`, and has another take over once `urgent` wants the same CPU. */
async function overtake(fleet, s, freezesAt, { staysHeld = false } = {}) {
  const { frozen, thaw } = s.freezeAt(freezesAt);
  await s.submit("slow");
  const { pid } = await frozen;
  // The new writer would tell `slow` why it waits, which moves its version and so fences it by luck.
  const luck = Promise.withResolvers();
  onTestFinished(luck.resolve);
  s.rules.set(
    (call) => call.pid !== pid && writesTo(call, s.namespace, "slow") && isStatus(call),
    () => luck.promise,
  );
  await s.submit("urgent", { urgent: true });
  await s.workload("urgent");
  await (staysHeld ? backdateLease(fleet) : expireLease(fleet));
  void fleet.host.publish({ type: "AdmissionDue", patient: true });
  return () => thaw();
}

const isReserved = ({ admission }) => admission;

export function admissionProtocol(fleetOf) {
  test("a frozen holder is taken over, and the reservation that it was about to write is fenced", async () => {
    const s = await stage(fleetOf());
    const thaw = await overtake(fleetOf(), s, reserves(s.namespace, "slow"), { staysHeld: true });
    await s.until("urgent", "holds quota", isReserved);
    await thaw();
    const slow = await s.workload("slow");
    expect(slow.metadata.annotations["berth.dev/fence"]).toMatch(/^\d+$/);
    expect(slow.status?.admission).toBeUndefined();
    expect((await s.observer.violations()).overAdmissions).toEqual([]);
  });

  test("without the fence, the same schedule turns the observer red", async () => {
    const s = await stage(fleetOf());
    await without(fleetOf(), "fence");
    const thaw = await overtake(fleetOf(), s, reserves(s.namespace, "slow"));
    await s.until("urgent", "holds quota", isReserved);
    await thaw();
    const found = await eventually(
      "the observer objects",
      async () => (await s.observer.violations()).overAdmissions[0],
    );
    expect(found).toBe(`${s.namespace} held 2 CPUs`);
  });

  test("a holder that was replaced before it announced its intent writes no reservation", async () => {
    const s = await stage(fleetOf());
    const thaw = await overtake(fleetOf(), s, announces(s.namespace));
    await s.until("urgent", "holds quota", isReserved);
    let attempts = 0;
    const late = s.once(reserves(s.namespace, "slow"), undefined).then(() => attempts++);
    await Promise.race([thaw(), late]);
    expect(attempts).toBe(0);
    expect((await s.workload("slow")).status?.admission).toBeUndefined();
  });

  test("an intent that cannot be fenced counts as usage", async () => {
    const s = await stage(fleetOf());
    s.rules.set(
      (call) => writesTo(call, s.namespace, "slow") && !isStatus(call),
      () => ({ kind: "refuse", status: 403 }),
    );
    const thaw = await overtake(fleetOf(), s, reserves(s.namespace, "slow"));
    await s.until("urgent", "has been considered", ({ conditions }) => conditions?.length);
    expect((await s.workload("urgent")).status.admission).toBeUndefined();
    await thaw();
    expect((await s.observer.violations()).overAdmissions).toEqual([]);
  });

  test("a Workload whose every write fails holds up no other queue, and starts once the fault has gone", async () => {
    const fleet = fleetOf();
    const [sick, healthy] = [await stage(fleet), await stage(fleet)];
    // The later stage decides the fate of requests.
    const fails = (call) => writesTo(call, sick.namespace, "sick");
    healthy.rules.set(fails, () => ({ kind: "refuse", status: 500 }));
    await sick.submit("sick");
    await eventually("its intent is stored", async () => JSON.stringify(await readLease(fleet)).includes("job-sick"));
    await restartWriter(fleet);
    await healthy.submit("other");
    await healthy.until("other", "holds quota", isReserved);
    healthy.rules.delete(fails);
    await restartWriter(fleet);
    void fleet.host.publish({ type: "AdmissionDue" });
    await sick.until("sick", "holds quota", isReserved);
  });

  test("a Workload whose status alone cannot be written holds up no other", async () => {
    const s = await stage(fleetOf());
    s.rules.set(
      (call) => writesTo(call, s.namespace, "sick") && isStatus(call),
      () => ({ kind: "refuse", status: 500 }),
    );
    await s.submit("sick");
    await s.editWorkload("sick", { spec: { active: false } });
    await s.submit("other");
    await s.until("other", "holds quota", isReserved);
  });

  test("a Workload whose creation lands without its reply is admitted without a sweep", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    const creates = ({ method, url }) => method === "POST" && url.pathname.endsWith(`/${s.namespace}/workloads`);
    void s.once(creates, () => restartWriter(fleet).then(() => ({ kind: "loseReply" })));
    await s.submit("first");
    await s.until("first", "holds quota", isReserved);
  });

  test("a reservation whose reply is lost stands, and its job starts without a sweep", async () => {
    const s = await stage(fleetOf());
    const lost = s.once(reserves(s.namespace, "first"), { kind: "loseReply" });
    await s.submit("first");
    await lost;
    await s.submit("second");
    await s.until("first", "is claimed", ({ clusterName }) => clusterName);
    await s.until("second", "has been considered", ({ conditions }) => conditions?.length);
    expect((await s.workload("second")).status.admission).toBeUndefined();
  });

  test("a reservation that is still under way when its connection breaks is fenced, and made again", async () => {
    const s = await stage(fleetOf());
    void s.once(reserves(s.namespace, "first"), { kind: "landLate", afterMs: 60_000 });
    await s.submit("first");
    await s.until("first", "is claimed", ({ clusterName }) => clusterName);
    expect((await s.workload("first")).metadata.annotations["berth.dev/fence"]).toMatch(/^\d+$/);
  });

  test("a writer reads again after it lets go, and so finds what came in as it was leaving", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    await restartWriter(fleet);
    const { frozen, thaw } = s.freezeAt((call) => onLease(call) && call.body.includes('"holderIdentity":null'));
    void fleet.host.publish({ type: "AdmissionDue", patient: true });
    await frozen;
    // As if each invocation had found the Lease held.
    fleet.interceptors.put = (caller, event, proceed) => {
      if (caller === "admit" || event["detail-type"] !== "AdmissionDue") proceed();
      return true;
    };
    onTestFinished(() => void delete fleet.interceptors.put);
    await s.submit("late");
    expect((await s.workload("late")).status?.admission).toBeUndefined();
    await thaw();
    await s.until("late", "holds quota", isReserved);
  });

  test("a Workload that changes between the decision and the write is not reserved", async () => {
    const s = await stage(fleetOf());
    const { frozen, thaw } = s.freezeAt(reserves(s.namespace, "first"));
    await s.submit("first");
    await frozen;
    await s.editWorkload("first", { spec: { active: false } });
    await thaw();
    await s.submit("second");
    await s.until("second", "holds quota", isReserved);
    expect(s.observer.reservationsOf("first")).toBe(0);
  });

  test("a writer waits for the write that a hook announced before it takes the Lease", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    const after = { group: "", version: "v1", plural: "namespaces", name: `${s.namespace}-late`, uid: "uncommitted" };
    const awaited = ({ url }) => url.pathname.endsWith(after.name);
    const first = s.once(awaited);
    void fleet.host.publish({ type: "AdmissionDue", after });
    const { pid } = await first;
    expect((await s.once((call) => call.pid === pid)).url.pathname).toContain(after.name);
  });

  test("a writer renews its Lease while its list is slow, and an invocation that finds it held returns", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    const slowness = Promise.withResolvers();
    onTestFinished(slowness.resolve);
    await restartWriter(fleet);
    const listing = s.once(listsWorkloads, () => slowness.promise);
    await s.submit("first");
    const { pid, url } = await listing;
    expect(url.searchParams.get("labelSelector")).toBe("!berth.dev/finished");
    await s.once((call) => call.pid === pid && onLease(call));
    await fleet.handle("admit", { type: "AdmissionDue" });
    expect((await s.workload("first")).status?.admission).toBeUndefined();
    const reserving = s.once(reserves(s.namespace, "first"));
    slowness.resolve();
    expect((await reserving).pid).toBe(pid);
  });

  test("a preemptor's mark is stored before its victim is evicted, and outlives the writer", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    await s.submit("victim");
    await s.until("victim", "is claimed", ({ clusterName }) => clusterName);
    const { frozen } = s.freezeAt((call) => writesTo(call, s.namespace, "victim") && call.body.includes("Preempted"));
    await s.submit("urgent", { urgent: true });
    await frozen;
    expect(holds(await s.workload("urgent"), "berth.dev/Preempting")).toBe(true);
    await restartWriter(fleet);
    void fleet.host.publish({ type: "AdmissionDue" });
    await s.until("urgent", "holds quota", isReserved);
    expect((await s.workload("victim")).status.schedulingStats.evictions).toMatchObject([{ count: 1 }]);
  });

  test("a writer that is near its deadline lets go, and then calls its successor", async () => {
    const fleet = fleetOf();
    const called = Promise.withResolvers();
    fleet.interceptors.put = (caller, event, proceed) => {
      if (caller === "admit" && event["detail-type"] === "AdmissionDue") called.resolve(readLease(fleet));
      else proceed();
      return true;
    };
    onTestFinished(() => void delete fleet.interceptors.put);
    await without(fleet, "time", NO_TIME_LEFT);
    await fleet.handle("admit", { type: "AdmissionDue" });
    expect((await called.promise).spec.holderIdentity).toBeUndefined();
  });

  test("nothing is admitted while Kueue's leader Lease is being renewed", async () => {
    const fleet = fleetOf();
    const s = await stage(fleet);
    const { frozen } = s.freezeAt(reserves(s.namespace, "first"));
    await s.submit("first");
    await frozen;
    const metadata = { namespace: "kueue-system", name: KUEUE_LEADER_LEASE };
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    const spec = { holderIdentity: "kueue", leaseDurationSeconds: 600, renewTime };
    await fleet.manager.client.create(leases, { metadata, spec });
    await restartWriter(fleet);
    await fleet.handle("admit", { type: "AdmissionDue" });
    const { status } = await s.workload("first");
    await fleet.manager.client.delete(leases, metadata);
    expect(status?.admission).toBeUndefined();
  });
}
