import { pathOf } from "../../clients/kube/paths.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import { observedPods, readPod, readPods, type Site, stateOf } from "./job-pods.ts";
import { type LogPage, type LogsQuestion, NotOfTheJob, type PodsAnswer, type Question } from "./protocol.ts";

// Together, and with every character escaped, these stay under Lambda's 6 MB for a response.
export const PAGE_CHARACTERS = 256 * 1024;
export const MAX_LINE = 256 * 1024;

/** A last line without its end is given only if nothing can be added to it. */
async function* linesIn(chunks: AsyncIterable<string> | Iterable<string>, hasEnded: boolean): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of chunks) {
    const lines = (rest + chunk).split("\n").map((line) => line.slice(0, MAX_LINE));
    rest = lines.pop() ?? "";
    yield* lines;
  }
  if (rest && hasEnded) yield rest;
}

/**
 * Cuts one page from a log that has timestamps. A kubelet can start only at a whole second, so the log repeats some of
 * what the last page held, and that is passed over up to the cursor's line.
 */
export async function cutPage(
  chunks: AsyncIterable<string> | Iterable<string>,
  { cursor: given, timestamps }: Pick<LogsQuestion, "cursor" | "timestamps">,
  hasEnded: boolean,
) {
  let [text, cursor, toPass] = ["", given, given?.count ?? 0];
  for await (const line of linesIn(chunks, hasEnded)) {
    const time = /^\d{4}-\d\d-\d\dT\S+(?= )/.exec(line)?.[0];
    if (given && toPass && !(Date.parse(time ?? "") > Date.parse(given.time))) {
      if (time === given.time) toPass--;
      continue;
    }
    toPass = 0;
    if (text.length >= PAGE_CHARACTERS) return { text, cursor, isFull: true };
    text += `${time && !timestamps ? line.slice(time.length + 1) : line}\n`;
    if (time) cursor = { time, count: time === cursor?.time ? cursor.count + 1 : 1 };
  }
  return { text, cursor, isFull: false };
}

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
