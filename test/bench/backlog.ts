import { setTimeout as sleep } from "node:timers/promises";
import { inParallel } from "../../lib/clients/async.ts";
import { FIELD_MANAGER } from "../../lib/model/api/names.ts";
import { eventually } from "../support/wait.ts";
import { type Figure, figure, median } from "./figures.ts";
import { openJobQueue } from "./job-queue.ts";
import { bareWorkload, createKueue, KUEUE_API, numbered, watch } from "./kueue-api.ts";
import { type Options, startBerth } from "./subject.ts";

const CPU = { quota: 100, running: 50, waiting: 60 };
const SAMPLES = 9;
const CREATORS = 16;
const SETTLE_MS = 2000;

/** One small job joins the end of a queue in which many large ones wait. */
export async function backlog(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const berth = await startBerth(cleanup, options, { schedules: false });
  const queue = await openJobQueue(berth, CPU.quota);
  const { namespace } = queue;
  await queue.submit("running", CPU.running);
  const usualMs = median(await queue.oneAtATime("usual", SAMPLES));
  await berth.quiet();

  // Under Berth's own field manager they call no change hook, so `admit` has seen none of them when the job comes.
  await inParallel(numbered("waiting", options.waiting), CREATORS, (name) =>
    createKueue(berth.manager, "Workload", { namespace, name }, bareWorkload(CPU.waiting), FIELD_MANAGER),
  );
  const explained = new Set<string>();
  await watch(berth.manager, `${KUEUE_API}/namespaces/${namespace}/workloads`, berth.signal, ({ metadata, status }) => {
    if (metadata.name.startsWith("waiting") && status?.conditions) explained.add(metadata.name);
  });
  await sleep(SETTLE_MS);
  const fromMs = performance.now();
  const coldMs = await queue.timeToStartMs("cold");
  await eventually("each waiting Workload says why it waits", () => explained.size === options.waiting, 900);
  const explainedMs = performance.now() - fromMs;
  const warmMs = median(await queue.oneAtATime("warm", SAMPLES));
  return [
    figure("waiting", options.waiting, "Workloads"),
    figure("single job, none waiting", usualMs, "ms"),
    figure("single job, admit warm", warmMs, "ms"),
    figure("single job, admit cold", coldMs, "ms"),
    figure("until all say why they wait", explainedMs / 1000, "s"),
  ];
}
