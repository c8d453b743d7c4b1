import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { inParallel } from "../../lib/clients/async.ts";
import { MARK } from "../../lib/model/api/names.ts";
import { workloadNameFor } from "../../lib/model/jobs/job.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { eventually } from "../support/wait.ts";
import { installed, timed } from "./command.ts";
import { type Figure, figure, median, sum } from "./figures.ts";
import { environmentOf, openJobQueue } from "./job-queue.ts";
import { KUEUE_API, numbered } from "./kueue-api.ts";
import { billedMs, usedBetween } from "./prices.ts";
import { countMegabytes } from "./requests.ts";
import { type Options, type OwnBerth, startBerth, tick } from "./subject.ts";

const SAMPLES = 9;
/** A transaction may have 128 operations and 1.5 MB. */
const IN_A_TRANSACTION = 50;
const PERIODIC = ["sweep", "admit", "reconcile-cluster", "collect-garbage"];

/** From the command line of the manager's API server. Linux only. */
function etcdOf({ manager }: OwnBerth): string {
  const children = readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8").trim().split(" ");
  const words = children
    .map((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0"))
    .find((each) => each.includes(`--secure-port=${new URL(manager.server).port}`));
  if (!words) throw new Error("stored writes to the etcd of a manager that it starts itself. Leave out --clusters.");
  return words.find((word) => word.startsWith("--etcd-servers=")).split("=")[1];
}

/** A Job and its Workload, as the API server has them. */
async function readPair({ manager: { client } }: OwnBerth, namespace: string, name: string) {
  const job = await client.json("GET", `/apis/batch/v1/namespaces/${namespace}/jobs/${name}`);
  const { items } = await client.json("GET", `${KUEUE_API}/namespaces/${namespace}/workloads`);
  return { job, workload: items.find(({ metadata }) => metadata.ownerReferences[0].name === name) };
}

/** Puts copies of the pair under other names straight into etcd. Through the API server, 100,000 would take an hour. */
async function storeCopies(berth: OwnBerth, { job, workload }, count: number): Promise<void> {
  if (count < 1) return;
  const { namespace, name: original, uid: originalUid } = job.metadata;
  const copies = numbered(original, count).map((name) => ({ name, uid: randomUUID() }));
  const [url, base64] = [`${etcdOf(berth)}/v3/kv/txn`, (text: string) => Buffer.from(text).toString("base64")];
  const kinds = [
    ["jobs", job, (copy) => copy],
    [
      "kueue.x-k8s.io/workloads",
      workload,
      ({ name, uid }) => ({ name: workloadNameFor(batchJob, name, uid), uid: randomUUID() }),
    ],
  ];
  for (const [prefix, object, identify] of kinds) {
    const text = JSON.stringify({
      ...object,
      metadata: { ...object.metadata, resourceVersion: undefined, name: "#name", uid: "#uid" },
    });
    function put(copy) {
      const { name, uid } = identify(copy);
      const value = text
        .replace("#name", name)
        .replace("#uid", uid)
        .replaceAll(originalUid, copy.uid)
        .replaceAll(`${original}"`, `${copy.name}"`);
      return { requestPut: { key: base64(`/registry/${prefix}/${namespace}/${name}`), value: base64(value) } };
    }
    const starts = copies.keys().filter((at) => at % IN_A_TRANSACTION === 0);
    await inParallel(starts, 1, async (at) => {
      const success = copies.slice(at, at + IN_A_TRANSACTION).map(put);
      const response = await fetch(url, { method: "POST", body: JSON.stringify({ success }) });
      const answer = await response.text();
      if (!response.ok) throw new Error(`etcd refused the copies: ${answer}`);
    });
    const path =
      prefix === "jobs"
        ? `/apis/batch/v1/namespaces/${namespace}/jobs`
        : `${KUEUE_API}/namespaces/${namespace}/workloads`;
    const last = `${path}/${identify(copies.at(-1)).name}`;
    const isCached = () => berth.manager.client.json("GET", last, { query: { resourceVersion: 0 } }).catch(() => false);
    await eventually("the API server's cache has the copies", isCached, 1200);
  }
}

/** Some of the jobs wait. The same is measured before and after the others are stored as finished. */
export async function stored(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const program = await installed(cleanup, options);
  const berth = await startBerth(cleanup, options, { schedules: false });
  const [crowded, open] = [await openJobQueue(berth, 1), await openJobQueue(berth, 1000)];
  const { namespace } = crowded;
  const waiting = Math.round(options.stored * options.unfinished);
  const minute = () => tick(berth).then(berth.quiet);

  await crowded.submit("ended-job", 1, environmentOf(options.kilobytes));
  await crowded.complete("ended-job");
  await crowded.submit("running");
  await crowded.started("running");
  await crowded.submit("waiting-job", 1, environmentOf(options.kilobytes));
  const finished = await eventually("a job is labelled finished", async () => {
    await minute();
    const pair = await readPair(berth, namespace, "ended-job");
    return pair.job.metadata.labels[MARK.finished] && pair;
  });
  await storeCopies(berth, await readPair(berth, namespace, "waiting-job"), waiting - 1);

  async function measureMinute(title: string): Promise<Figure[]> {
    const [sent, before] = [await countMegabytes([berth.manager, ...berth.workers]), berth.host.usage()];
    await minute();
    const used = usedBetween(before, berth.host.usage());
    return [
      figure(`${title}: reading`, await sent(), "MB"),
      ...["sweep", "admit"].map((name) => figure(`${title}: ${name}, as billed`, billedMs(used[name]) / 1000, "s")),
    ];
  }
  async function measure(title: string): Promise<Figure[]> {
    berth.setCold(true);
    await minute();
    berth.setCold(false);
    const minutes = [
      ...(await measureMinute(`${title}, a cold minute`)),
      ...(await measureMinute(`${title}, the next`)),
    ];
    const startMs = median(await open.oneAtATime(title, SAMPLES));
    const path = `/apis/batch/v1/namespaces/${open.namespace}/jobs`;
    await berth.manager.client.json("DELETE", path, { body: { propagationPolicy: "Background" } });
    return [...minutes, figure(`${title}: a job's start`, startMs, "ms")];
  }
  const without = await measure("without");
  await berth.quiet();
  // With their managed fields, 90,000 take an API server more than 19 GB.
  const bare = (object) => ({ ...object, metadata: { ...object.metadata, managedFields: undefined } });
  await storeCopies(
    berth,
    { job: bare(finished.job), workload: bare(finished.workload) },
    options.stored - waiting - 1,
  );
  const beside = await measure("beside");
  await berth.quiet();

  const { status } = await berth.manager.client.json("GET", `${KUEUE_API}/clusterqueues/${namespace}`);
  const onManager = ["-n", namespace, "--kubeconfig", berth.manager.kubeconfig];
  const usages = berth.host.usage();
  return [
    figure("stored", options.stored, "jobs"),
    figure("waiting, by the queue's status", status.pendingWorkloads, "jobs"),
    figure("a finished Job", JSON.stringify(finished.job).length / 1000, "kB"),
    ...without,
    ...beside,
    figure("get jobs", (await timed(program, "get", "jobs", ...onManager)).seconds, "s"),
    figure("get jobs NAME, finished", (await timed(program, "get", "jobs", "ended-job", ...onManager)).seconds, "s"),
    figure("why", (await timed(program, "why", "waiting-job-1", ...onManager)).seconds, "s"),
    ...PERIODIC.map((name) => figure(`${name}: peak memory`, usages[name].peakMb, `of ${usages[name].memoryMb} MB`)),
    figure("failed invocations", sum(Object.values(usages).map(({ failures }) => failures)), "in all"),
  ];
}
