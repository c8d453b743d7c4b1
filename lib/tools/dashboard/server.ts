import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { KubeClient } from "../../clients/kube/client.ts";
import { messageOf } from "../../model/api/problems.ts";
import { type FleetSource, openFleet } from "../insight/source.ts";
import { LOOPBACK, listenAsAsked, sendJson } from "../sandbox/loopback.ts";
import { type Asset, buildAssets } from "./assets.ts";
import { Feed, streamTo } from "./feed.ts";
import { checkCaller, checkToken, Denied, SAFETY_HEADERS } from "./guard.ts";
import { jobQueries, PodReaders } from "./job-queries.ts";
import type { Failure } from "./protocol.ts";

export interface DashboardOptions {
  /** Has the user's own rights. */
  readonly manager: KubeClient;
  /** Whose jobs to show if the user may not read the whole manager. */
  readonly namespace: string;
  /** A free one unless given. */
  readonly port?: number | undefined;
  /** The manager, followed by watch, unless given. */
  readonly open?: () => Promise<FleetSource>;
}

/** Serves on loopback until `cleanup` is disposed of, and gives the address to open, which holds the token. */
export async function serveDashboard(cleanup: AsyncDisposableStack, options: DashboardOptions): Promise<string> {
  const { manager, namespace, open = () => openFleet(manager, { namespace, finished: "recent" }) } = options;
  const token = randomBytes(24).toString("base64url");
  const feed = cleanup.adopt(new Feed(open), (each) => each.stop());
  const readers = cleanup.adopt(new PodReaders(manager), (each) => each.close());
  const queries = jobQueries(manager, namespace, feed, readers);
  // Built for the first visitor, so that a sandbox whose dashboard nobody opens pays nothing for it.
  let assets: Promise<ReadonlyMap<string, Asset>> | undefined;

  async function sendFile(path: string, response: ServerResponse): Promise<void> {
    assets ??= buildAssets();
    const files = await assets;
    const file = files.get(path) ?? files.get("/index.html");
    response.writeHead(200, { "content-type": file?.type }).end(file?.contents);
  }

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    checkCaller(request);
    const url = URL.parse(`http://${LOOPBACK}${request.url}`);
    if (!url) throw new Denied(400, "The address cannot be read.");
    if (!url.pathname.startsWith("/api/")) return sendFile(url.pathname, response);
    checkToken(request, token);
    if (url.pathname === "/api/updates") return streamTo(response, feed, manager.connection.name);
    const query = queries.get(url.pathname);
    if (!query) throw new Denied(404, "There is no such route.");
    sendJson(response, 200, await query(url));
  }

  const server = createServer((request, response) => {
    answer(request, response.setHeaders(SAFETY_HEADERS)).catch((error) => {
      const failure: Failure = { message: messageOf(error) };
      if (response.headersSent) response.destroy();
      else sendJson(response, error instanceof Denied ? error.status : 502, failure);
    });
  });
  cleanup.defer(() => server.close().closeAllConnections());
  const port = await listenAsAsked(server, options.port);
  // A fragment is sent to no server and is in no Referer.
  return `http://${LOOPBACK}:${port}/#token=${token}`;
}
