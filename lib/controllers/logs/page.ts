import type { Cursor, LogsQuestion } from "./protocol.ts";

// Together, and with every character escaped, these stay under Lambda's 6 MB for a response.
export const PAGE_CHARACTERS = 256 * 1024;
export const MAX_LINE = 256 * 1024;

export interface Page {
  readonly text: string;
  readonly cursor: Cursor | undefined;
  readonly isFull: boolean;
}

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
): Promise<Page> {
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
