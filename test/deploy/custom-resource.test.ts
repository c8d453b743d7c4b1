import { expect, test } from "vitest";
import { Refused } from "../../lib/clients/kube/errors.ts";
import { answerable, serveCustomResource } from "../../lib/controllers/deploy-crds/custom-resource.ts";
import { responseUrl } from "./response-url.ts";

const request = (ResponseURL, fields = {}) =>
  answerable.parse({ ResponseURL, RequestType: "Create", StackId: "s", RequestId: "r", ...fields });
const failing = (message) => () => Promise.reject(new Error(message));

test("work that hangs is stopped and answered before the function's timeout", async () => {
  const { url, answers } = await responseUrl();
  let stop;
  await serveCustomResource(request(url), 100, (signal) => {
    stop = signal;
    return new Promise(() => {});
  });
  expect(answers).toMatchObject([{ Status: "FAILED", Reason: expect.stringContaining("ran out of time") }]);
  expect(stop.aborted).toBe(true);
});

test("a denial is tried again, since new rights take a while, and any other fault is not", async () => {
  const { url, answers } = await responseUrl();
  const faults = [
    new Refused("the manager", "GET /", 401, "Unauthorized"),
    new Error("down"),
    new Error("not reached"),
  ];
  await serveCustomResource(request(url), 60_000, () => Promise.reject(faults.shift()));
  expect(answers).toMatchObject([{ Status: "FAILED", Reason: "down" }]);
});

test("the rollback of a Create that never reached the manager does not need it", async () => {
  const { url, answers } = await responseUrl();
  await serveCustomResource(request(url), 60_000, failing("down"));
  for (const { PhysicalResourceId } of [answers[0], { PhysicalResourceId: "berth-install" }])
    await serveCustomResource(request(url, { RequestType: "Delete", PhysicalResourceId }), 60_000, failing("down"));
  expect(answers.map(({ Status }) => Status)).toEqual(["FAILED", "SUCCESS", "FAILED"]);
});

test("a malformed request is answered", async () => {
  const { url, answers } = await responseUrl();
  await serveCustomResource(request(url, { RequestType: "Upsert" }), 60_000, failing("not reached"));
  expect(answers).toMatchObject([{ Status: "FAILED", RequestId: "r", Reason: expect.stringContaining("RequestType") }]);
});

test("a long fault fits CloudFormation's 4096 bytes, and the answer is sent again until it is taken", async () => {
  const { url, answers } = await responseUrl(2);
  await serveCustomResource(request(url), 60_000, failing('"é\n'.repeat(1000)));
  expect(answers).toMatchObject([{ Status: "FAILED", PhysicalResourceId: "berth-install-untouched" }]);
  expect(Buffer.byteLength(JSON.stringify(answers[0]))).toBeLessThan(4096);
});

test("an answer that is never taken is a fault that does not show the URL", async () => {
  const { url } = await responseUrl(Number.POSITIVE_INFINITY);
  const serving = serveCustomResource(request(url), 60_000, failing("down"));
  await expect(serving).rejects.toThrow(/^CloudFormation's ResponseURL gave 503\.$/);
});
