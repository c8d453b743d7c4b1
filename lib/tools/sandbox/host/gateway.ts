import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import * as z from "zod";
import type { Certificate } from "../certificate.ts";
import { LOOPBACK, readBody, sendJson, serve } from "../loopback.ts";
import type { Outcome } from "./messages.ts";

/** Lambda's limit on a payload, which applies before API Gateway's own 10 MB. */
export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;
const MAX_HEADER_BYTES = 10_240;
const INTEGRATION_TIMEOUT_MS = 30_000;

export interface Route {
  /** Such as `POST /notify/{cluster}/{key}`. */
  readonly routeKey: string;
  invoke(event: unknown): Promise<Outcome>;
}

const proxyResult = z.object({
  statusCode: z.int().min(200).max(599),
  headers: z.record(z.string(), z.coerce.string()).optional(),
  body: z.string().default(""),
  isBase64Encoded: z.boolean().optional(),
});

/** Undefined if the request is not for this route. Throws on a malformed escape. */
function pathParametersFor(routeKey: string, method: string, path: string): Record<string, string> | undefined {
  const wanted = routeKey.split("/");
  const given = `${method} ${path}`.split("/");
  if (wanted.length !== given.length) return undefined;
  const found: Record<string, string> = {};
  for (const [index, segment] of given.entries()) {
    const name = /^\{(\w+)\}$/.exec(wanted[index] ?? "")?.[1];
    if (name && segment) found[name] = decodeURIComponent(segment);
    else if (segment !== wanted[index]) return undefined;
  }
  return found;
}

/** Payload format 2.0. */
function proxyEvent(request: IncomingMessage, url: URL, routeKey: string, body: Buffer) {
  const http = { method: request.method, path: url.pathname, protocol: "HTTP/1.1", sourceIp: LOOPBACK };
  const isBase64Encoded = !isUtf8(body);
  return {
    version: "2.0",
    routeKey,
    rawPath: url.pathname,
    rawQueryString: url.search.slice(1),
    headers: request.headers,
    queryStringParameters: url.search ? Object.fromEntries(url.searchParams) : undefined,
    requestContext: { http, requestId: randomUUID(), routeKey, stage: "$default", timeEpoch: Date.now() },
    body: body.length ? body.toString(isBase64Encoded ? "base64" : "utf8") : undefined,
    isBase64Encoded,
  };
}

function reply(response: ServerResponse, outcome: Outcome): void {
  const result = outcome.kind === "returned" ? proxyResult.safeParse(outcome.value).data : undefined;
  if (!result) sendJson(response, 500, { message: "Internal Server Error" });
  else
    response.writeHead(result.statusCode, result.headers).end(result.body, result.isBase64Encoded ? "base64" : "utf8");
}

async function answer(routes: readonly Route[], request: IncomingMessage, response: ServerResponse): Promise<void> {
  const body = await readBody(request, MAX_PAYLOAD_BYTES);
  if (!body) return sendJson(response, 413, { message: "Request Entity Too Large" });
  const url = new URL(`https://${LOOPBACK}${request.url}`);
  for (const { routeKey, invoke } of routes) {
    const found = pathParametersFor(routeKey, request.method ?? "", url.pathname);
    if (!found) continue;
    const pathParameters = Object.keys(found).length ? found : undefined;
    const timer = setTimeout(() => sendJson(response, 503, { message: "Service Unavailable" }), INTEGRATION_TIMEOUT_MS);
    const outcome = await invoke({ ...proxyEvent(request, url, routeKey, body), pathParameters });
    clearTimeout(timer);
    if (!response.headersSent) reply(response, outcome);
    return;
  }
  sendJson(response, 404, { message: "Not Found" });
}

/** Serves `routes` as an API Gateway HTTP API does, and gives its address. */
export async function startGateway(cleanup: AsyncDisposableStack, certificate: Certificate, routes: readonly Route[]) {
  const server = createServer({ ...certificate, maxHeaderSize: MAX_HEADER_BYTES }, (request, response) => {
    answer(routes, request, response).catch(() => {
      if (!response.headersSent) sendJson(response, 400, { message: "Bad Request" });
    });
  });
  return `https://${LOOPBACK}:${await serve(cleanup, server)}`;
}
