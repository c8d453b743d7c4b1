import type { ServerResponse } from "node:http";
import type { Feed, News } from "./feed.ts";
import type { Update } from "./protocol.ts";

/** Sends the feed as server-sent events. A page that reads slowly skips reports, so nothing piles up for it. */
export function streamTo(response: ServerResponse, feed: Feed, context: string): void {
  const send = (update: Update) => response.write(`data: ${JSON.stringify(update)}\n\n`);
  let sent: News | undefined;
  let known = new Map<string, string>();

  function catchUp(): void {
    const news = feed.latest;
    if (!news || news === sent || response.writableNeedDrain) return;
    sent = news;
    if (news.kind === "trouble") {
      send(news);
      return;
    }
    const current = new Map(news.jobs.map((job) => [job.uid, JSON.stringify(job)]));
    const changed = news.jobs.filter(({ uid }) => known.get(uid) !== current.get(uid));
    const removed = [...known.keys()].filter((uid) => !current.has(uid));
    known = current;
    send({ kind: "report", overview: news.overview, changed, removed });
  }

  response.writeHead(200, { "content-type": "text/event-stream" });
  send({ kind: "hello", context });
  response.on("drain", catchUp).on("close", feed.listen(catchUp));
  catchUp();
}
