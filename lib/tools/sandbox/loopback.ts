import { randomInt } from "node:crypto";
import { once } from "node:events";
import type { Server as HttpServer, IncomingMessage, ServerResponse } from "node:http";
import { type AddressInfo, createServer, isIPv4, type Server } from "node:net";

export const LOOPBACK = "127.0.0.1";

// Below the range that Linux and macOS give to outgoing connections, which could take a port before its program does.
const LOWEST_PORT = 24_000;
const HIGHEST_PORT = 32_000;
// Longer than any client keeps an idle connection, so that a request never meets one that is closing.
const KEEP_ALIVE_MS = 120_000;

export function isLoopback(address: string): boolean {
  const host = URL.parse(address)?.hostname ?? "";
  return host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
}

/** Gives the port. */
export async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), "listening");
  return (server.address() as AddressInfo).port;
}

/** As `listen`, on the port that a user's `--port` names. */
export const listenAsAsked = (server: Server, port = 0): Promise<number> =>
  listen(server, port).catch((error: NodeJS.ErrnoException) => {
    const reason = error.code === "EADDRINUSE" ? "it is in use" : error.message;
    throw new Error(`Cannot listen on port ${port}: ${reason}. Choose another with --port, where 0 takes a free one.`);
  });

/** Serves on a free port until `cleanup` is disposed of. */
export function serve(cleanup: AsyncDisposableStack, server: HttpServer): Promise<number> {
  cleanup.defer(() => server.close().closeAllConnections());
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  return listen(server);
}

/** A port for another program to listen on. */
export async function freePort(wanted = randomInt(LOWEST_PORT, HIGHEST_PORT)): Promise<number> {
  const probe = createServer();
  try {
    await listen(probe, wanted);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(probe.close(), "close");
  return wanted;
}

/** Undefined if the body is larger than `mostBytes`. It is still drained, so that the client gets the refusal. */
export async function readBody(request: IncomingMessage, mostBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  request.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= mostBytes) chunks.push(chunk);
  });
  await once(request, "end");
  return bytes <= mostBytes ? Buffer.concat(chunks) : undefined;
}

export function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body ?? null));
}
