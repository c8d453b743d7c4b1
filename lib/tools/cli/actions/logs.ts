import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { type Cursor, NotOfTheJob, type PodState } from "../../../controllers/logs/protocol.ts";
import type { Workload } from "../../../model/api/workload.ts";
import { describeJob, type Job } from "../../../model/jobs/job.ts";
import { isIn } from "../../../model/workload/phase.ts";
import { mayHavePods, PodReader } from "../../insight/pod-reader.ts";
import { openManager } from "../connect.ts";
import type { NamespaceOptions } from "../options.ts";
import { printableLines, warn } from "../output/text.ts";
import { findJob, workloadOf } from "./find-jobs.ts";

const FOLLOW_PAUSE_MS = 1000;
const MAX_NAMED = 8;

interface Options extends NamespaceOptions {
  readonly follow?: boolean;
  readonly pod?: string;
  readonly container?: string;
  readonly tail?: number;
  readonly timestamps?: boolean;
  readonly previous?: boolean;
}

/** A file or a pipe gets the log as it is. A terminal gets no character that could command it. */
async function write(text: string): Promise<void> {
  const shown = process.stdout.isTTY ? printableLines(text.replaceAll("\r\n", "\n")) : text;
  if (!process.stdout.write(shown)) await once(process.stdout, "drain");
}

function choosePod(pods: readonly PodState[], podCount: number): string | undefined {
  const chosen =
    pods.find(({ phase }) => phase === "Running") ?? pods.findLast(({ phase }) => phase !== "Pending") ?? pods[0];
  const names = pods.slice(0, MAX_NAMED).map(({ name }) => name);
  if (chosen && podCount > 1)
    warn(
      `This is ${chosen.name}, one of ${podCount} pods. --pod takes ${names.join(", ")}${podCount > MAX_NAMED ? ", ..." : ""}`,
    );
  return chosen?.name;
}

async function printPod(reader: PodReader, pod: string, options: Options): Promise<void> {
  const { container, tail: tailLines, timestamps, previous, follow } = options;
  let cursor: Cursor | undefined;
  for (;;) {
    const question = { want: "logs", pod, container, cursor, tailLines, timestamps, previous } as const;
    const page = await reader.ask(question).catch((error) => {
      if (!(error instanceof NotOfTheJob && cursor)) throw error;
      throw new Error(`Pod ${pod} is gone. \`berth why\` tells what became of its job.`);
    });
    await write(page.text);
    cursor = page.cursor;
    if (page.state === "more") continue;
    if (page.state === "waiting" && !follow)
      throw new Error(`Container ${page.container} of ${pod} has not started. \`berth why\` tells why, and -f waits.`);
    if (page.state === "ended" || !follow) return;
    await sleep(FOLLOW_PAUSE_MS);
  }
}

/** Says whether the job had a pod. */
async function printJob(manager: KubeClient, workload: Workload, options: Options): Promise<boolean> {
  const reader = new PodReader(manager, workload);
  const interrupt = () => void reader.close().then(() => process.exit(130));
  process.once("SIGINT", interrupt);
  try {
    const listed = options.pod ? undefined : await reader.ask({ want: "pods" });
    const pod = listed ? choosePod(listed.pods, listed.podCount) : options.pod;
    if (pod) await printPod(reader, pod, options);
    return pod !== undefined;
  } finally {
    process.off("SIGINT", interrupt);
    await reader.close();
  }
}

const isOver = (job: Job, workload: Workload | undefined) =>
  workload ? isIn(workload, "Finished") : job.kind.outcome(job.object) !== undefined;

export async function printLogs(written: string, options: Options): Promise<void> {
  const { manager, namespace } = openManager(options);
  for (let round = 0; ; round++) {
    const job = await findJob(manager, namespace, written);
    const workload = await workloadOf(manager, job);
    if (workload && mayHavePods(workload) && (await printJob(manager, workload, options))) return;
    if (isOver(job, workload))
      throw new Error(
        `${describeJob(job)} has finished and its pods are gone. The parameter keepFinished says how long they stay.`,
      );
    if (!options.follow) throw new Error(`${describeJob(job)} has no pods yet. \`berth why\` tells why, and -f waits.`);
    if (!round) warn(`Waiting for the first pod of ${describeJob(job)}.`);
    await sleep(FOLLOW_PAUSE_MS);
  }
}
