import { afterAll, beforeAll, expect, test } from "vitest";
import { OPTION } from "../../lib/model/api/names.ts";
import { eventually } from "../support/index.ts";
import { stage } from "./direct.ts";
import { NO_VIOLATIONS } from "./observer.ts";
import { startTappedFleet } from "./tapped-fleet.ts";
import { holds, pathsIn } from "./watch.ts";
import { leftovers, unfinishedJobs } from "./world.ts";

const cleanup = new AsyncDisposableStack();
let fleet;
beforeAll(async () => {
  fleet = await startTappedFleet(cleanup, { released: true });
});
afterAll(() => cleanup.disposeAsync());

test("running, reserved and waiting jobs of the released commit carry on, and none is restarted", async () => {
  const [worker] = fleet.workers;
  const s = await stage(fleet, { cpus: 3 });
  const paths = pathsIn(s.namespace);
  const request = { annotations: { [OPTION.clusters]: worker.name } };
  const podUids = async () => (await worker.client.json("GET", paths.pods)).items.map(({ metadata }) => metadata.uid);
  const statusOf = async (name) => (await s.workload(name)).status;

  await s.submit("running", request);
  const running = await s.runsOn(worker, "running");
  const pods = await podUids();

  // The released code gets no further with these two: one has no copy, and the other's is claimed and not started.
  const creates = ({ method, url }) => method === "POST" && url.pathname === paths.jobs;
  const starts = ({ url, body }) =>
    url.origin === fleet.proxies[worker.name].server &&
    url.pathname.startsWith(paths.jobs) &&
    body.includes('"suspend":false');
  const stall = () => new Promise(() => undefined);
  s.rules.set(starts, stall);
  await s.submit("claimed", request);
  await s.until("claimed", "claims its copy", ({ clusterName }) => clusterName);
  const claimed = await s.copyOn(worker, "claimed");
  s.rules.set(creates, stall);
  await s.submit("reserved", request);
  await s.until("reserved", "holds quota", ({ admission }) => admission);
  // Their names are in the wrong order, so that only the stored place in line can give the right one.
  for (const name of ["waiting-z", "waiting-a"]) {
    await s.submit(name, { ...request, requests: { cpu: "3" } });
    await s.workload(name);
  }
  expect([claimed.spec.suspend, await s.copyOn(worker, "reserved")]).toEqual([true, undefined]);
  const names = ["running", "claimed", "reserved", "waiting-z", "waiting-a"];
  const workloadUids = () => Promise.all(names.map(async (name) => (await s.workload(name)).metadata.uid));
  const workloads = await workloadUids();

  await fleet.upgrade();
  s.rules.clear();
  await fleet.tap.kill("dispatch"); // It may have met the same rules.
  const swept = (what, isSo) => eventually(what, () => fleet.invoke("sweep").then(isSo), 120);
  const runs = (name) => swept(`${name} runs`, async () => (await s.copyOn(worker, name))?.status.active);
  for (const name of ["claimed", "reserved"]) await runs(name);
  await fleet.invoke("collect-garbage");
  expect((await s.copyOn(worker, "running")).metadata.uid).toBe(running.metadata.uid);
  expect((await s.copyOn(worker, "claimed")).metadata.uid).toBe(claimed.metadata.uid);
  expect(await podUids()).toEqual(expect.arrayContaining(pods));
  expect((await statusOf("waiting-z"))?.admission).toBeUndefined();

  await s.succeedOn(worker);
  await runs("waiting-z");
  expect((await statusOf("waiting-a"))?.admission).toBeUndefined();
  await s.succeedOn(worker);
  await runs("waiting-a");
  await s.succeedOn(worker);
  await s.until("waiting-a", "has finished", (status) => holds({ status }, "Finished"));

  expect(await unfinishedJobs(fleet, s.namespace, names)).toEqual([]);
  expect(await workloadUids()).toEqual(workloads);
  expect(names.map(s.observer.reservationsOf)).toEqual([1, 1, 1, 1, 1]);
  expect(s.observer.startsOn(worker)).toBe(names.length);
  expect(await s.observer.violations()).toEqual(NO_VIOLATIONS);
  await eventually("the worker is left clean", async () => {
    await fleet.invoke("collect-garbage");
    return !Object.values(await leftovers(fleet, s.namespace, new Set())).flat().length;
  });
});
