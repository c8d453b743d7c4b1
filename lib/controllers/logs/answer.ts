import { pathOf } from "../../clients/kube/paths.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import { readPod, readPods, type Site } from "./job-pods.ts";
import { cutPage } from "./page.ts";
import { observedPods, stateOf } from "./pod-state.ts";
import { type LogPage, type LogsQuestion, NotOfTheJob, type PodsAnswer, type Question } from "./protocol.ts";

const PAGE_DEADLINE_MS = 20_000;

/** The pod is read before its log, so that `ended` is never said of a log that was still growing. */
async function readPage(site: Site, question: LogsQuestion): Promise<LogPage> {
  const { cursor, previous } = question;
  const found = await readPod(site, question.pod);
  const pod = stateOf(found);
  const container = question.container ?? pod.defaultContainer;
  const status = pod.containers.find(({ name }) => name === container);
  if (!status) {
    const names = pod.containers.map(({ name }) => name).join(", ");
    throw new NotOfTheJob(`Pod ${pod.name} has no container ${container}. It has ${names}.`);
  }
  const isOver = pod.phase === "Succeeded" || pod.phase === "Failed";
  const hasEnded = isOver || previous === true || status.exitCode === 0;
  const hasNeverRun = status.state === "Waiting" && status.lastReason === undefined;
  if (hasNeverRun) return { container, text: "", cursor, state: isOver ? "ended" : "waiting" };

  const start = cursor ? { sinceTime: toTimestamp(Date.parse(cursor.time)) } : { tailLines: question.tailLines };
  const query = { container, timestamps: true, previous, ...start };
  const path = `${pathOf(observedPods, found.metadata)}/log`;
  const log = await site.client.connection.open("GET", path, { query }, AbortSignal.timeout(PAGE_DEADLINE_MS));
  const { isFull, ...page } = await cutPage(log.setEncoding("utf8"), question, hasEnded);
  if (isFull) return { container, ...page, state: "more" };
  return { container, ...page, state: hasEnded ? "ended" : "running" };
}

export const answerAt = (site: Site, question: Question): Promise<PodsAnswer | LogPage> =>
  question.want === "pods" ? readPods(site) : readPage(site, question);
