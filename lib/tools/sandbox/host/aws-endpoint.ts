import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import * as z from "zod";
import { describeProblems, messageOf } from "../../../model/api/problems.ts";
import { LOOPBACK, readBody, sendJson, serve } from "../loopback.ts";
import { MAX_PAYLOAD_BYTES } from "./gateway.ts";
import type { Outcome } from "./messages.ts";
import { type BusEvent, busEvent } from "./messages.ts";
import { BUS } from "./variables.ts";

const MAX_ENTRIES = 10;
const MAX_PUT_BYTES = 1024 * 1024;

export interface Backend {
  /** `caller` is the name of the function that published. False fails the entry. */
  put(caller: string, event: BusEvent): boolean;
  invoke(name: string, payload: unknown): Promise<Outcome>;
  usage(): unknown;
  /** Undefined while the history table is out of reach. */
  table(caller: string): Promise<RequestListener | undefined>;
  readonly instanceTypesXml?: string | undefined;
}

const entry = z.object({
  EventBusName: z.string().optional(),
  Source: z.string(),
  DetailType: z.string(),
  Detail: z.string(),
});
const putEventsRequest = z.object({ Entries: z.array(entry).min(1).max(MAX_ENTRIES) });

function putEntry(
  backend: Backend,
  caller: string,
  { EventBusName, Source, DetailType, Detail }: z.infer<typeof entry>,
) {
  let event: BusEvent;
  try {
    event = busEvent(Source, DetailType, JSON.parse(Detail));
  } catch {
    return { ErrorCode: "MalformedDetail", ErrorMessage: "Detail is malformed." };
  }
  // EventBridge, too, accepts an event for a bus that does not exist, and drops it.
  if (EventBusName === BUS && !backend.put(caller, event)) return { ErrorCode: "InternalFailure" };
  return { EventId: event.id };
}

async function putEvents(backend: Backend, caller: string, request: IncomingMessage, response: ServerResponse) {
  const parsed = putEventsRequest.safeParse(await readJson(request, MAX_PUT_BYTES));
  if (!parsed.success) throw new Error(describeProblems(parsed.error));
  const results = parsed.data.Entries.map((each) => putEntry(backend, caller, each));
  sendJson(response, 200, { Entries: results, FailedEntryCount: results.filter((each) => each.ErrorCode).length });
}

async function invoke(backend: Backend, name: string, request: IncomingMessage, response: ServerResponse) {
  const outcome = await backend.invoke(name, await readJson(request, MAX_PAYLOAD_BYTES));
  if (outcome.kind === "returned") sendJson(response, 200, outcome.value);
  else sendJson(response, 200, { errorMessage: outcome.message }, { "x-amz-function-error": "Unhandled" });
}

async function readJson(request: IncomingMessage, mostBytes: number): Promise<unknown> {
  const body = await readBody(request, mostBytes);
  if (!body) throw new Error(`The request is larger than ${mostBytes} bytes.`);
  return JSON.parse(body.toString() || "{}");
}

/**
 * Serves EventBridge's PutEvents, Lambda's Invoke, EC2's DescribeInstanceTypes, DynamoDB and `GET /usage`, and gives
 * their address. Signatures are not checked: a random path keeps out the machine's other users and web pages.
 */
export async function startAwsEndpoint(cleanup: AsyncDisposableStack, backend: Backend): Promise<string> {
  const secret = randomBytes(16).toString("hex");
  const answer = async (request: IncomingMessage, response: ServerResponse) => {
    const [, given, first = "", ...rest] = (request.url ?? "").split("/");
    const functionName = /^2015-03-31\/functions\/([\w-]+)\/invocations$/.exec([first, ...rest].join("/"))?.[1];
    if (given !== secret) return sendJson(response, 403, { __type: "AccessDeniedException" });
    if (request.headers["x-amz-target"] === "AWSEvents.PutEvents") return putEvents(backend, first, request, response);
    if (String(request.headers["x-amz-target"]).startsWith("DynamoDB_")) {
      const table = await backend.table(first);
      return table ? table(request, response) : sendJson(response, 503, { __type: "ServiceUnavailable" });
    }
    if (functionName) return invoke(backend, functionName, request, response);
    if (first === "usage") return sendJson(response, 200, backend.usage());
    const action = new URLSearchParams(String(await readBody(request, MAX_PUT_BYTES))).get("Action");
    if (action === "DescribeInstanceTypes" && backend.instanceTypesXml)
      return void response.end(backend.instanceTypesXml);
    sendJson(response, 400, { __type: "UnknownOperationException", message: "The local host has no such operation." });
  };
  const server = createServer((request, response) => {
    answer(request, response).catch((error) =>
      sendJson(response, 400, { __type: "ValidationException", message: messageOf(error) }),
    );
  });
  return `http://${LOOPBACK}:${await serve(cleanup, server)}/${secret}`;
}
