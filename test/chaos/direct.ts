import { onTestFinished } from "vitest";
import { ignoring } from "../../lib/clients/kube/errors.ts";
import { leases } from "../../lib/model/api/core.ts";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { PASS } from "../../lib/tools/sandbox/faults/tap.ts";
import { aJob, eventually, jobs } from "../support/index.ts";
import { observe } from "./observer.ts";
import { takeOut } from "./safeguards.ts";
import { pathsIn } from "./watch.ts";
import { furnish } from "./world.ts";

const MERGE = "application/merge-patch+json";
const LEASE = { namespace: "kueue-system", name: "berth-admit" };

/** Spares a test the wait for the Lease to expire. Its intents stay. */
export const expireLease = ({ manager }) => manager.client.patch(leases, LEASE, { spec: { holderIdentity: null } });

/** The holder stays, and has only one renewal's time to show that it lives. */
export const backdateLease = ({ manager }) =>
  manager.client.patch(leases, LEASE, { spec: { renewTime: "2020-01-01T00:00:00.000000Z" } });

export const readLease = ({ manager }) => manager.client.get(leases, LEASE);

/** The next writer starts cold, and at once. */
export async function restartWriter(fleet) {
  await fleet.tap.kill("admit");
  await expireLease(fleet);
}

/** For the rest of the test, the functions lack one of their `SAFEGUARDS`, or whatever `change` takes out. */
export async function without(fleet, safeguard, change = undefined) {
  const { names, restore } = await takeOut(fleet.tap, safeguard, change);
  const settle = () => (names.includes("admit") ? expireLease(fleet) : undefined);
  await settle();
  onTestFinished(() => restore().then(settle));
}

/** An observed queue, and the means to decide the fate of single requests. */
export async function stage(fleet, { cpus = 1 } = {}) {
  const namespace = `stage-${crypto.randomUUID().slice(0, 6)}`;
  const quotas = { [namespace]: { nominal: cpus, borrowingLimit: 0 } };
  const paths = pathsIn(namespace);
  const { client } = fleet.manager;
  const over = new AbortController();
  const rules = new Map();
  const thaws = [];
  const callsBy = new Map();
  onTestFinished(async () => {
    over.abort();
    fleet.tap.decide = () => PASS;
    for (const thaw of thaws) thaw();
    await client.json("DELETE", paths.jobs, { body: { propagationPolicy: "Background" } });
  });
  await furnish(fleet, namespace, quotas);
  const observer = await observe(fleet, namespace, quotas, over.signal);
  fleet.tap.decide = async (call) => {
    callsBy.set(call.pid, [...(callsBy.get(call.pid) ?? []), call]);
    return (await [...rules].find(([matches]) => matches(call))?.[1](call)) ?? PASS;
  };

  /** Resolves when the first such request has been given its fate. */
  function once(matches, fate) {
    return new Promise((met) =>
      rules.set(matches, (call) => {
        rules.delete(matches);
        met(call);
        return typeof fate === "function" ? fate(call) : fate;
      }),
    );
  }

  /** Freezes the first invocation that is about to send such a request. `thaw` resolves once it has gone on. */
  function freezeAt(matches) {
    const { promise, resolve } = Promise.withResolvers();
    thaws.push(resolve);
    const frozen = once(matches, (call) => call.freeze(promise));
    async function thaw(goesOnWith = (_call) => true) {
      const { pid } = await frozen;
      callsBy.delete(pid);
      resolve();
      await eventually("the frozen invocation goes on", () => callsBy.get(pid)?.some(goesOnWith));
    }
    return { frozen, thaw };
  }

  const workload = (name) =>
    eventually(`${name} has a Workload`, async () =>
      (await client.json("GET", paths.workloads)).items.find(
        ({ metadata }) => metadata.ownerReferences[0].name === name,
      ),
    );
  const edit = (path, body) => client.json("PATCH", path, { body, contentType: MERGE });

  return {
    ...{ namespace, observer, rules, once, freezeAt, workload },
    submit(name, { urgent = false, ...request } = {}) {
      const labels = urgent ? { [KUEUE.priorityClass]: namespace } : {};
      return client.create(jobs, aJob(namespace, name, { queue: namespace, labels, ...request }));
    },
    until: (name, what, isSo) => eventually(`${name} ${what}`, async () => isSo((await workload(name)).status ?? {})),
    editJob: (name, body) => edit(`${paths.jobs}/${name}`, body),
    editWorkload: async (name, body) => edit(`${paths.workloads}/${(await workload(name)).metadata.name}`, body),
    editQueue: (body) => client.patch(clusterQueues, { name: namespace }, body),
    /** Waits until the worker has made the job's pod, and gives the copy. */
    runsOn: (worker, name) =>
      eventually(`${name} runs on ${worker.name}`, async () => {
        const copy = await worker.client.get(jobs, { namespace, name });
        return copy?.status.active && !copy.metadata.deletionTimestamp && copy;
      }),
    async succeedOn({ client }) {
      const body = { status: { phase: "Succeeded" } };
      for (const { metadata } of (await client.json("GET", paths.pods)).items)
        await ignoring(
          [404],
          client.json("PATCH", `${paths.pods}/${metadata.name}/status`, { body, contentType: MERGE }),
        );
    },
    copyOn: (worker, name) => worker.client.get(jobs, { namespace, name }),
  };
}
