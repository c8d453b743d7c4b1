/** Loaded into an environment before its function: skews its clock, and asks the tap about each request to a cluster. */
import { EventEmitter, once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type Fate, type Hello, type Question, type Ruling, TAP_SOCKET, type Welcome } from "./protocol.ts";

const tap = connect(join(import.meta.dirname, TAP_SOCKET)).on("close", () => process.exit());
const lines = createInterface({ input: tap }).on("error", () => process.exit());
const say = (message: Hello | Question) => tap.write(`${JSON.stringify(message)}\n`);

say({ functionName: process.env.AWS_LAMBDA_FUNCTION_NAME ?? "", pid: process.pid });
const { skewMs, entry }: Welcome = JSON.parse((await once(lines, "line"))[0]);
if (entry) process.argv[2] = entry;

if (skewMs) {
  const trueNow = Date.now;
  Date.now = () => trueNow() + skewMs;
  globalThis.Date = new Proxy(Date, {
    construct: (target, given, derived) => Reflect.construct(target, given.length ? given : [Date.now()], derived),
  });
  // Lambda states a deadline by the environment's own clock. A listener must not start the channel before the runtime's.
  const emit = process.emit.bind(process) as (event: string, ...rest: unknown[]) => boolean;
  Object.assign(process, {
    emit(event: string, ...rest: { deadlineMs: number }[]) {
      if (event === "message" && rest[0]) rest[0].deadlineMs += skewMs;
      return emit(event, ...rest);
    },
  });
}

const waiting = new Map<number, (fate: Fate) => void>();
let asked = 0;
lines.on("line", (line) => {
  const { id, fate }: Ruling = JSON.parse(line);
  waiting.get(id)?.(fate);
  waiting.delete(id);
});

const trueRequest = https.request;
const die = () => process.kill(process.pid, "SIGKILL");

function refusal(statusCode: number, retryAfterSeconds: number | undefined): Readable {
  const details = retryAfterSeconds && { retryAfterSeconds };
  const body = JSON.stringify({ kind: "Status", code: statusCode, message: "This fault was injected.", details });
  const headers = retryAfterSeconds ? { "retry-after": String(retryAfterSeconds) } : {};
  return Object.assign(Readable.from([Buffer.from(body)]), { statusCode, headers });
}

/** Has as much of `https.request` as the Kubernetes transport uses. */
function request(options: https.RequestOptions, respond: (response: Readable) => void) {
  const url = `https://${options.hostname}:${options.port}${options.path}`;
  const outgoing = new EventEmitter();
  const fail = (error: unknown = new Error("read ECONNRESET")) => outgoing.emit("error", error);

  function meet(fate: Fate, body: string | undefined): unknown {
    // A request that was held back past its deadline goes out all the same, as one does that waited in the network.
    const signal = fate.kind === "landLate" || options.signal?.aborted ? undefined : options.signal;
    const send = (onResponse: (response: IncomingMessage) => unknown, onError: (error: Error) => unknown = fail) =>
      trueRequest({ ...options, signal }, onResponse)
        .on("error", onError)
        .end(body);
    const discard = (response: IncomingMessage) => response.on("error", () => undefined).resume();
    switch (fate.kind) {
      case "pass":
        return send(respond);
      case "refuse":
        return respond(refusal(fate.status, fate.retryAfterSeconds));
      case "slow":
        return sleep(fate.afterMs, undefined, { signal: options.signal }).then(() => send(respond), fail);
      case "loseReply":
        return send((response) => [discard(response), fail()]);
      case "landLate":
        setTimeout(() => send(discard, () => undefined), fate.afterMs);
        return fail();
      case "killBefore":
        return die();
      case "killAfter":
        return send(die, die);
    }
  }

  function end(body?: string): void {
    waiting.set(++asked, (fate) => {
      try {
        meet(fate, body);
      } catch (error) {
        fail(error);
      }
    });
    say({ id: asked, method: options.method ?? "GET", url, body: body ?? "" });
  }
  return Object.assign(outgoing, { end });
}

Object.assign(https, { request });
