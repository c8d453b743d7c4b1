import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MAX_HOPS } from "../../lib/model/api/events.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { scene, sharedFleet } from "../support/index.ts";
import { aReview, post, urlOf } from "./endpoint.ts";

const keyOf = (url) => url.split("/").at(-1);

test.each(["mutateJob", "validateQueue", "notify"])("%s checks its key before it looks at the body", async (route) => {
  const fleet = await sharedFleet();
  const url = await urlOf(fleet, route);
  const base = url.slice(0, url.lastIndexOf("/"));
  const otherRoute = keyOf(await urlOf(fleet, route === "notify" ? "mutateJob" : "notify"));
  for (const key of ["x", keyOf(url).slice(1), `${keyOf(url)}x`, otherRoute, "%C3%A9".repeat(43)]) {
    expect(await post(fleet, `${base}/${key}`, "{")).toEqual({ status: 403, body: { message: "Wrong path key." } });
  }
  expect((await post(fleet, base, "{")).status).toBe(404);
  expect((await post(fleet, url, "{")).status).toBe(400);
});

test("one cluster's key speaks for no other", async () => {
  const fleet = await sharedFleet();
  const key = keyOf(await urlOf(fleet, "notify", "worker-1"));
  const statusFor = async (cluster) =>
    (await post(fleet, `${fleet.apiUrl}/notify/${cluster}/${key}`, aReview())).status;
  expect(await Promise.all(["worker-1", "worker-2", "_manager"].map(statusFor))).toEqual([200, 403, 403]);
});

test("a forged hook with a good key changes nothing", async () => {
  const s = await scene();
  await s.queue();
  await s.submit("train");
  const worker = await s.running("train");
  const copy = await s.job("train", worker);
  const complete = { ...copy, status: { succeeded: 1, conditions: [{ type: "Complete", status: "True" }] } };
  const oldObject = { metadata: { ...copy.metadata, resourceVersion: "1" } };
  const workload = (await s.workload("train")).metadata.name;
  for (const { name } of [{ name: "_manager" }, ...s.workers]) {
    for (const forged of [
      { object: complete, oldObject },
      { operation: "DELETE", oldObject },
    ]) {
      const { body } = await post(s.fleet, await urlOf(s.fleet, "notify", name), aReview(forged));
      expect(body.response).toEqual({ uid: "review", allowed: true });
    }
  }
  // The same events once more, awaited to their end.
  for (const { name } of s.workers)
    await s.handle("dispatch", { type: "DispatchDue", namespace: s.namespace, workload, cluster: name });
  expect((await s.workload("train")).status.conditions.map(({ type }) => type)).not.toContain("Finished");
  const { uid, deletionTimestamp } = (await s.job("train", worker)).metadata;
  expect({ uid, deletionTimestamp }).toEqual({ uid: copy.metadata.uid, deletionTimestamp: undefined });
});

test("an event at the end of its chain is handled, and publishes no other", async () => {
  const s = await scene();
  await s.queue();
  await s.submit("train");
  await s.running("train");
  const limits = () =>
    readFileSync(`${s.fleet.directory}/logs/reconcile-job.log`, "utf8").split("reached its limit").length;
  const { namespace, name } = (await s.manager.client.list(workloads, { namespace: s.namespace })).items[0].metadata;
  const before = limits();
  await s.handle("reconcile-job", { type: "JobChanged", namespace, workload: name, hops: MAX_HOPS - 1 });
  expect(limits()).toBe(before);
  await s.handle("reconcile-job", { type: "JobChanged", namespace, workload: name, hops: MAX_HOPS });
  await s.eventually("the end of the chain is logged", () => limits() === before + 1);
});

test("a body that is too large or too deep is refused, and the deepest that an API server takes is answered", async () => {
  const fleet = await sharedFleet();
  const nested = (depth) =>
    JSON.stringify(
      aReview({ operation: "CREATE", namespace: "default", object: { metadata: { name: "x" }, spec: { x: "HERE" } } }),
    ).replace('"HERE"', "[".repeat(depth) + "]".repeat(depth));
  for (const route of ["mutateQueue", "mutateSpelling", "validateKueue", "mutateJob", "notify"]) {
    const url = await urlOf(fleet, route);
    expect((await post(fleet, url, nested(9998))).status, route).toBe(200);
    expect(await post(fleet, url, nested(20_000))).toMatchObject({
      status: 400,
      body: { message: expect.stringContaining("nested") },
    });
  }
  expect((await post(fleet, await urlOf(fleet, "notify"), " ".repeat(6 * 1024 * 1024 + 1))).status).toBe(413);
});
