import { createServer } from "node:http";
import { afterAll, beforeAll, beforeEach, vi } from "vitest";
import { LOOPBACK, readBody, serve } from "../../lib/tools/sandbox/loopback.ts";

export interface Call {
  /** The operation's name, or for a REST service its method and path. */
  operation: string;
  body: string;
  /** The access key that signed the request. */
  signer: string | undefined;
}
export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  body: unknown;
}

export const fault = (status: number, type: string, message = ""): Reply => ({
  status,
  headers: { "x-amzn-errortype": type },
  body: { __type: type, message },
});

export const xmlFault = (status: number, code: string, message: string): Reply => ({
  status,
  body: `<ErrorResponse><Error><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`,
});

/** Points every AWS client of this test file at a loopback server, whose answers each test sets. */
export function stubAws() {
  const cleanup = new AsyncDisposableStack();
  const stub = { calls: [] as Call[], answer: (_: Call): Reply => fault(400, "Unexpected") };
  const server = createServer(async (request, response) => {
    const body = String(await readBody(request, 1e6));
    const operation =
      request.headers["x-amz-target"]?.toString().split(".").at(-1) ??
      new URLSearchParams(body).get("Action") ??
      `${request.method} ${request.url}`;
    const call = { operation, body, signer: /Credential=([^/]+)/.exec(request.headers.authorization ?? "")?.[1] };
    stub.calls.push(call);
    const reply = stub.answer(call);
    response.sendDate = false; // The SDK would correct a test's clock by it.
    response.writeHead(reply.status ?? 200, reply.headers);
    response.end(typeof reply.body === "string" ? reply.body : JSON.stringify(reply.body));
  });
  beforeAll(async () => {
    vi.stubEnv("AWS_ENDPOINT_URL", `http://${LOOPBACK}:${await serve(cleanup, server)}`);
    vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
    vi.stubEnv("AWS_REGION", "us-east-1");
    vi.stubEnv("AWS_ACCESS_KEY_ID", "own");
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", "own-secret");
    for (const name of ["AWS_PROFILE", "AWS_SESSION_TOKEN"]) vi.stubEnv(name, undefined);
  });
  beforeEach(() => {
    stub.calls = [];
  });
  afterAll(() => cleanup.disposeAsync());
  return stub;
}
