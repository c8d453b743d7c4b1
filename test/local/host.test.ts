import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { EventBridgeClient, PutEventsCommand } from "@aws-sdk/client-eventbridge";
import { describe, expect, onTestFinished, test } from "vitest";
import { backoffMs } from "../../lib/tools/sandbox/host/event-queue.ts";
import { Host } from "../../lib/tools/sandbox/host/host.ts";
import { serve } from "../../lib/tools/sandbox/loopback.ts";
import { eventually } from "../support/wait.ts";
import { stillRunning } from "./processes.ts";

async function aHost(options = {}, params = {}) {
  const cleanup = new AsyncDisposableStack();
  onTestFinished(() => cleanup.disposeAsync());
  const logDirectory = cleanup.adopt(mkdtempSync(join(tmpdir(), "berth-test-")), (path) =>
    rmSync(path, { recursive: true }),
  );
  const root = join(import.meta.dirname, "fixture");
  const stack = Promise.resolve("a-stack");
  const host = await Host.start(cleanup, { root, logDirectory, parametersFor: () => params, stack, ...options });
  // Each invocation that is given `call` waits there until the test ends its response.
  const held = [];
  const call = `http://127.0.0.1:${await serve(
    cleanup,
    createServer((_, response) => held.push(response)),
  )}`;
  return { host, cleanup, logDirectory, held, call };
}

function send({ addresses }, path, body, method = "POST") {
  return new Promise((resolve, reject) => {
    request(addresses.apiUrl + path, { method, ca: addresses.apiCertificate }, async (response) =>
      resolve({ status: response.statusCode, body: JSON.parse(await text(response)) }),
    )
      .on("error", reject)
      .end(body);
  });
}

describe("the gateway", () => {
  test("passes a request on as API Gateway's payload 2.0", async () => {
    const { host } = await aHost();
    expect(await send(host, "/echo/a%20b?timeout=2s", "héllo")).toMatchObject({
      status: 201,
      body: {
        version: "2.0",
        routeKey: "POST /echo/{name}",
        pathParameters: { name: "a b" },
        queryStringParameters: { timeout: "2s" },
        body: "héllo",
        isBase64Encoded: false,
      },
    });
    expect((await send(host, "/echo/a", Buffer.from([255]))).body).toMatchObject({
      body: "/w==",
      isBase64Encoded: true,
    });
    expect(host.usage().echo).toMatchObject({ httpRequests: 2, invocations: 2, coldStarts: 1, memoryMb: 256 });
  });

  test.each([
    { title: "an unknown path", path: "/other", status: 404 },
    { title: "an empty path parameter", path: "/echo/", status: 404 },
    { title: "another method", path: "/echo/a", method: "PUT", status: 404 },
    { title: "a malformed escape", path: "/echo/%zz", status: 400 },
    { title: "a body over 6 MB", path: "/echo/a", body: Buffer.alloc(6 * 2 ** 20 + 1), status: 413 },
    { title: "a handler that throws", path: "/echo/a", body: "fail", status: 500 },
  ])("answers $title with $status", async ({ path, body, method, status }) => {
    expect((await send((await aHost()).host, path, body, method)).status).toBe(status);
  });
});

describe("the bus", () => {
  test("takes the SDK's PutEvents, up to ten entries, and routes by pattern and bus", async () => {
    const { host } = await aHost();
    const { variables } = await host.invoke("hasty", {});
    const credentials = { accessKeyId: "local", secretAccessKey: "local" };
    const client = new EventBridgeClient({ endpoint: variables.AWS_ENDPOINT_URL, region: "us-east-1", credentials });
    const put = (Entries) => client.send(new PutEventsCommand({ Entries }));
    const entry = { EventBusName: variables.BERTH_BUS, Source: "berth", DetailType: "QueueChanged", Detail: "{}" };

    await expect(put(Array(11).fill(entry))).rejects.toMatchObject({ name: "ValidationException" });
    const others = [{ DetailType: "Other" }, { EventBusName: "other" }, { Detail: "{" }];
    const { Entries, FailedEntryCount } = await put([entry, ...others.map((each) => ({ ...entry, ...each }))]);
    expect([FailedEntryCount, Entries[3].ErrorCode]).toEqual([1, "MalformedDetail"]);
    await eventually("the event is handled", () => host.usage().capped.invocations);
    expect(host.usage()).toMatchObject({ capped: { eventsReceived: 1 }, hasty: { eventsPublished: 2 } });
  });

  test("retries a failed event as often as the function allows", async () => {
    const { host, held, call } = await aHost({ retryDelaysMs: [0, 0] });
    await host.publish({ type: "QueueChanged", fail: "no" });
    await eventually("the second attempt", () => host.usage().capped.failures === 2);
    // Invocations start in order, so a third attempt would have come before this one.
    await Promise.all([host.invoke("capped", { call }), eventually("the call", () => held[0]?.end())]);
    expect(host.usage().capped).toMatchObject({ eventsReceived: 1, failures: 2, invocations: 3 });
  });

  test("delays events, so that they arrive out of order, and loses none", async () => {
    const arrived = [];
    const invoke = async (_name, { detail }) => ({ kind: "returned", value: arrived.push(detail.index) });
    const { host } = await aHost({ eventDelayMs: 50, intercept: { invoke } });
    const sent = Array.from({ length: 30 }, (_, index) => index);
    await Promise.all(sent.map((index) => host.publish({ type: "QueueChanged", index })));
    expect(arrived).not.toEqual(sent);
    expect(arrived.toSorted((a, b) => a - b)).toEqual(sent);
  });

  test("fires a schedule at the start", async () => {
    const { host } = await aHost();
    host.startSchedules();
    await eventually("the scheduled invocation", () => host.usage().hasty.invocations);
    expect(host.usage()).toMatchObject({ hasty: { eventsReceived: 1, failures: 0 }, capped: { eventsReceived: 0 } });
  });

  test("lets an interceptor repeat a delivery", async () => {
    const deliver = (_target, _event, proceed) => proceed().then(proceed);
    const { host } = await aHost({ intercept: { deliver } });
    await host.publish({ type: "QueueChanged" });
    expect(host.usage().capped.invocations).toBe(2);
  });
});

describe("throttling", () => {
  const failedEvents = (logDirectory) =>
    readFileSync(join(logDirectory, "failed-events.jsonl"), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));

  test("backs off from 1 s to 5 min", () => {
    expect([1, 2, 3, 9, 10, 2000].map((throttles) => backoffMs(throttles, 0) / 1000)).toEqual([1, 2, 4, 256, 300, 300]);
    expect(backoffMs(10, 1)).toBe(300_000);
  });

  test("turns away an event at the concurrency cap, and runs it later", async () => {
    const { host, held, call } = await aHost({ backoffScale: 0.02 }, { concurrency: "1" });
    const events = [host.publish({ type: "QueueChanged", call }), host.publish({ type: "QueueChanged" })];
    await eventually("the first runs, and the second backs off", () => held[0] && host.usage().capped.throttles > 1);
    held[0].end();
    await Promise.all(events);
    expect(host.usage().capped).toMatchObject({ eventsReceived: 2, invocations: 2, eventsExpired: 0 });
  });

  test("lets a new event overtake one that is backing off", async () => {
    const arrived = [];
    const invoke = async (_name, { detail }) => ({ kind: "returned", value: arrived.push(detail.index) });
    const verdicts = [true];
    const { host } = await aHost({ backoffScale: 0.02, intercept: { invoke, throttle: () => verdicts.pop() } });
    await Promise.all([0, 1].map((index) => host.publish({ type: "QueueChanged", index })));
    expect(arrived).toEqual([1, 0]);
  });

  test("gives up an event at its maximum age", async () => {
    const { host, logDirectory } = await aHost({ backoffScale: 0.0001, intercept: { throttle: () => true } });
    await host.publish({ type: "QueueChanged" });
    expect(host.usage().capped).toMatchObject({ invocations: 0, eventsExpired: 1 });
    expect(failedEvents(logDirectory)).toMatchObject([
      { function: "capped", condition: "EventAgeExceeded", event: { "detail-type": "QueueChanged" } },
    ]);
  });

  test("tells an event that failed from one that expired", async () => {
    const { host, logDirectory } = await aHost({ retryDelaysMs: [0] });
    await host.publish({ type: "QueueChanged", fail: "no" });
    expect(await eventually("it is given up", () => failedEvents(logDirectory))).toMatchObject([
      { condition: "RetriesExhausted" },
    ]);
  });
});

describe("environments", () => {
  test("get the deployment's variables and none of the host's", async () => {
    const { host } = await aHost({}, { origin: "here" });
    const { variables, functionName } = await host.invoke("capped", {});
    expect(functionName).toBe("capped");
    expect(variables).toMatchObject({
      BERTH_STACK: "a-stack",
      BERTH_PARAMETERS: '{"origin":"here"}',
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_ENDPOINT_URL: expect.stringMatching(/^http:\/\/127\.0\.0\.1:/),
    });
    expect(variables).not.toHaveProperty("HOME");
  });

  test("grow past invocations that wait, up to the concurrency cap and no further", async () => {
    const { host, held, call } = await aHost({}, { concurrency: "9" });
    const results = Array.from({ length: 12 }, () => host.invoke("capped", { call }));
    await eventually("nine are under way", () => held.length >= 9);
    for (let index = 0; index < 12; index++) (await eventually("the next call", () => held[index])).end();
    expect(new Set((await Promise.all(results)).map(({ pid }) => pid)).size).toBeLessThanOrEqual(9);
    await host.warmUp();
    expect(host.usage().capped).toMatchObject({ invocations: 12, coldStarts: 9 });
  });

  test("survive a throw, and are replaced after a timeout or a crash", async () => {
    const { host, logDirectory } = await aHost();
    const first = await host.invoke("hasty", {});
    await expect(host.invoke("hasty", { fail: "on purpose" })).rejects.toThrow("on purpose");
    expect((await host.invoke("hasty", {})).pid).toBe(first.pid);
    await expect(host.invoke("hasty", { hang: true })).rejects.toThrow("timed out after 1 s");
    expect(stillRunning([first])).toEqual([]);
    await expect(host.invoke("hasty", { exit: 3 })).rejects.toThrow("exit code 3");
    expect((await host.invoke("hasty", {})).pid).not.toBe(first.pid);
    expect(readFileSync(join(logDirectory, "hasty.log"), "utf8")).toContain("timed out");
  });

  test("end with the host", async () => {
    const { host, cleanup } = await aHost();
    const environment = await host.invoke("capped", {});
    await cleanup.disposeAsync();
    expect(stillRunning([environment])).toEqual([]);
  });
});
