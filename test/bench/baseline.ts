/** The baseline scenario of Kueue's scheduler tests: bare Workloads, which the driver runs and stops as a job would. */
import { setTimeout as sleep } from "node:timers/promises";
import { ignoring } from "../../lib/clients/kube/errors.ts";
import { holds } from "../../lib/model/api/conditions.ts";
import { toTimestamp } from "../../lib/model/api/meta.ts";
import type { Cluster } from "../../lib/tools/sandbox/clusters/cluster.ts";
import { eventually } from "../support/wait.ts";
import { functionDetails, requestDetails } from "./details.ts";
import { type Figure, figure, sum } from "./figures.ts";
import * as api from "./kueue-api.ts";
import { usedBetween } from "./prices.ts";
import { countRequests, isRead, total } from "./requests.ts";
import { type Options, openSubject } from "./subject.ts";

const COHORTS = 5;
const QUEUES_IN_A_COHORT = 6;
const QUOTA = { nominalQuota: 20, borrowingLimit: 100 };
const PREEMPTION = { reclaimWithinCohort: "Any", withinClusterQueue: "LowerPriority" };
const SIZES = [
  { name: "small", count: 350, everyMs: 100, runMs: 200, cpu: 1, priority: 50 },
  { name: "medium", count: 100, everyMs: 500, runMs: 500, cpu: 5, priority: 100 },
  { name: "large", count: 50, everyMs: 1200, runMs: 1000, cpu: 20, priority: 200 },
];
const MAX_RUN_SECONDS = 3600;

const condition = (type: string, status: string, reason: string) => {
  return { type, status, reason, message: "Set by the benchmark.", lastTransitionTime: toTimestamp(Date.now()) };
};

/** Finishes each admitted Workload when its time is up, and gives back the quota of each evicted one. */
function createRunner(manager: Cluster) {
  const counts = { admissions: 0, evictions: 0, finished: 0, writes: 0 };
  const states = new Map();

  /** A conflict means that the watch is about to show a newer version, which is then acted on. */
  function write(state, changed, more = {}): void {
    const { metadata, status } = state.latest;
    if (state.writtenAt === metadata.resourceVersion) return;
    state.writtenAt = metadata.resourceVersion;
    counts.writes++;
    const kept = status.conditions.filter(({ type }) => !changed.some((each) => each.type === type));
    const path = `${api.KUEUE_API}/namespaces/${metadata.namespace}/workloads/${metadata.name}/status`;
    const patch = {
      metadata: { resourceVersion: state.writtenAt },
      status: { ...more, conditions: [...kept, ...changed] },
    };
    void ignoring([409], api.mergePatch(manager, path, patch));
  }

  function act(state): void {
    if (state.phase === "evicted") {
      const released = [
        condition("QuotaReserved", "False", "Pending"),
        condition("Admitted", "False", "NoReservation"),
      ];
      write(state, released, { admission: null });
    } else if (state.phase === "running" && state.isDue) write(state, [condition("Finished", "True", "Succeeded")]);
  }

  function phaseOf(workload): string {
    if (holds(workload, "Finished")) return "finished";
    if (!holds(workload, "Admitted")) return "waiting";
    return holds(workload, "Evicted") ? "evicted" : "running";
  }

  function see(workload): void {
    const state = states.get(`${workload.metadata.namespace}/${workload.metadata.name}`);
    if (!state) return;
    const phase = phaseOf(workload);
    const isNew = phase !== state.phase;
    Object.assign(state, { latest: workload, phase });
    if (isNew) {
      clearTimeout(state.timer);
      state.isDue = false;
      if (phase === "evicted") counts.evictions++;
      if (phase === "finished") counts.finished++;
    }
    if (isNew && phase === "running") {
      counts.admissions++;
      state.waitMs = performance.now() - state.createdAtMs;
      state.timer = setTimeout(() => act(Object.assign(state, { isDue: true })), state.size.runMs);
    }
    act(state);
  }

  async function generate(namespace: string, size, count: number): Promise<void> {
    for (const name of api.numbered(size.name, count)) {
      await sleep(size.everyMs);
      states.set(`${namespace}/${name}`, { size, createdAtMs: performance.now() });
      counts.writes++;
      await api.createKueue(manager, "Workload", { namespace, name }, api.bareWorkload(size.cpu, size.priority));
    }
  }
  return { counts, states, see, generate };
}

export async function baseline(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const { manager, signal, host } = await openSubject(cleanup, options, 0);
  const flavor = api.newName();
  await api.createKueue(manager, "ResourceFlavor", { name: flavor });
  const queues = api.numbered(flavor, COHORTS * QUEUES_IN_A_COHORT);
  await Promise.all(
    queues.map(async (name, index) => {
      await api.createNamespace(manager, name);
      const spec = { cohortName: `${flavor}-cohort-${index % COHORTS}`, preemption: PREEMPTION };
      await api.createQueue(manager, name, flavor, QUOTA, spec);
    }),
  );
  const { counts, states, see, generate } = createRunner(manager);
  await api.watch(manager, `${api.KUEUE_API}/workloads`, signal, see);
  const served = await countRequests([manager]);
  const usedBefore = host?.usage() ?? {};

  const fromMs = performance.now();
  const report = () => console.error(`${Math.round((performance.now() - fromMs) / 1000)} s: ${JSON.stringify(counts)}`);
  cleanup.adopt(setInterval(report, 20_000), clearInterval);
  await Promise.all(
    queues.flatMap((queue) => SIZES.map((size) => generate(queue, size, Math.ceil(size.count * options.scale)))),
  );
  await eventually("every Workload finishes", () => counts.finished === states.size, MAX_RUN_SECONDS);
  const seconds = (performance.now() - fromMs) / 1000;

  const requests = await served();
  const writes = total(requests.filter((each) => each.resource === "workloads" && !isRead(each))) - counts.writes;
  const meanWaits = SIZES.map((size) => {
    const waitsMs = [...states.values()].filter((state) => state.size === size).map(({ waitMs }) => waitMs);
    return figure(`mean wait, ${size.name}`, sum(waitsMs) / waitsMs.length / 1000, "s");
  });
  const used = usedBetween(usedBefore, host?.usage() ?? {});
  const details = [...requestDetails(requests, states.size, "each"), ...functionDetails(used, states.size, "each")];
  return [
    figure("Workloads", states.size),
    figure("wall time", seconds, "s"),
    figure("admissions", counts.admissions),
    figure("evictions", counts.evictions),
    figure("Workload writes", writes / (counts.admissions + counts.evictions), "an admission or eviction"),
    ...meanWaits,
    ...(options.details ? details : []),
  ];
}
