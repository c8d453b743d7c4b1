import middy from "@middy/core";
import type { APIGatewayProxyStructuredResultV2, Context } from "aws-lambda";
import * as z from "zod";
import { describeProblems, messageOf } from "../../model/api/problems.ts";
import { log } from "../services.ts";

const httpEvent = z.object({
  routeKey: z.string(),
  pathParameters: z.record(z.string(), z.string()).nullish(),
  headers: z.object({ authorization: z.string().optional() }).nullish(),
  body: z.string().nullish(),
  isBase64Encoded: z.boolean().optional(),
});
export type HttpEvent = z.infer<typeof httpEvent>;

export type HttpHandler = (event: unknown, context: Context) => Promise<APIGatewayProxyStructuredResultV2>;

/** A refusal whose message is safe to show to anyone. */
export class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const json = (statusCode: number, body: unknown): APIGatewayProxyStructuredResultV2 => ({
  statusCode,
  headers: { "content-type": "application/json" },
  body: JSON.stringify(body),
});

const PROMETHEUS_TEXT = { "content-type": "text/plain; version=0.0.4; charset=utf-8" };

/** An API server takes objects of up to 10,000 levels, and a review adds a few. */
const MAX_LEVELS = 10_100;

function isTooDeep(value: unknown): boolean {
  let level = [value];
  for (let depth = 0; level.length && depth <= MAX_LEVELS; depth++) {
    level = level.flatMap((each) => (typeof each === "object" && each ? Object.values(each) : []));
  }
  return level.length > 0;
}

/** Throws a 400 that names `what` and the fields at fault. */
export function parseBody<T>(event: HttpEvent, what: string, schema: z.ZodType<T>): T {
  const text = event.isBase64Encoded ? Buffer.from(event.body ?? "", "base64").toString() : (event.body ?? "");
  let raw: unknown;
  try {
    raw = JSON.parse(text);
  } catch {
    throw new HttpError(400, `Malformed ${what}: the body is not JSON.`);
  }
  if (text.length > 2 * MAX_LEVELS && isTooDeep(raw))
    throw new HttpError(400, `Malformed ${what}: it is nested more than ${MAX_LEVELS} levels deep.`);
  const parsed = schema.safeParse(raw);
  if (!parsed.success) throw new HttpError(400, `Malformed ${what}: ${describeProblems(parsed.error)}`);
  return parsed.data;
}

/** The middy stack of every function behind API Gateway. The routes are public, so a fault's details stay in the log. */
export function onRequest(run: (event: HttpEvent, context: Context) => Promise<unknown>): HttpHandler {
  return middy<unknown, APIGatewayProxyStructuredResultV2>({ timeoutEarlyInMillis: 0 })
    .before(({ context }) => log.addContext(context))
    .onError(({ error }) => {
      if (error instanceof HttpError) return json(error.status, { message: error.message });
      log.error("The request failed", { reason: messageOf(error) });
      return json(500, { message: "Berth could not answer. Its log has the reason." });
    })
    .handler(async (event, context) => {
      const parsed = httpEvent.safeParse(event);
      if (!parsed.success) throw new HttpError(400, `Malformed API Gateway event: ${describeProblems(parsed.error)}`);
      const answer = await run(parsed.data, context);
      return typeof answer === "string"
        ? { statusCode: 200, headers: PROMETHEUS_TEXT, body: answer }
        : json(200, answer);
    });
}
