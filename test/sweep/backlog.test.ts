import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packed } from "../../lib/clients/aws/bus.ts";
import { Line, MAX_EVENT_AGE_MS, WINDOW, withoutBacklog } from "../../lib/controllers/sweep/backlog.ts";
import { readWiring } from "../../lib/tools/sandbox/host/wiring.ts";
import { stackValues } from "../../lib/tools/stack/values.ts";

const NOW = Date.parse("2030-01-01T00:10:00Z");
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();

const unqueued = (count, age) =>
  Array.from({ length: count }, (_, index) => ({
    job: { object: { metadata: { uid: `${age}-${index}`, creationTimestamp: ago(age) } } },
  }));
const reserved = ({ job }, age) => ({
  job,
  workload: {
    metadata: { creationTimestamp: ago(3600) },
    status: { conditions: [{ type: "QuotaReserved", status: "True", lastTransitionTime: ago(age) }] },
  },
});
const unplaced = (count, age) => unqueued(count, age).map((each) => reserved(each, age));

test.each([
  ["have no Workload", unqueued],
  ["have no worker", unplaced],
])("of jobs that %s, the schedule leaves to a catch-up only a long line whose events may still come", (_, some) => {
  const expired = some(2, 301);
  const line = some(200, 30);
  expect(withoutBacklog([...expired, ...line], NOW)).toEqual(expired);
  expect(withoutBacklog(line.slice(0, 5), NOW)).toEqual(line.slice(0, 5));
});

test("a catch-up announces the oldest first, and more only as those are served", () => {
  const [old, young] = [unplaced(WINDOW, 60), unqueued(WINDOW, 30)];
  const line = new Line();
  expect(line.next([...young, ...old], NOW)).toEqual(old);
  expect(line.next([...young, ...old], NOW + 1000)).toEqual([]);
  expect(line.next([...young, ...old.slice(7)], NOW + 2000)).toEqual(young.slice(0, 7));
  expect(line.next([], NOW + 3000)).toBeUndefined();
});

test("a long line is left to its own events until it slows to half of its best pace", () => {
  const jobs = unqueued(3 * WINDOW, 5);
  const line = new Line();
  expect(line.next(jobs, NOW)).toEqual([]);
  expect(line.next(jobs.slice(40), NOW + 1000)).toEqual([]);
  expect(line.next(jobs.slice(61), NOW + 2000)).toEqual([]);
  expect(line.next(jobs.slice(81), NOW + 3000)).toEqual(jobs.slice(81, 81 + WINDOW));
  // What its own announcements have moved is no reason to stop them.
  expect(line.next(jobs.slice(131), NOW + 4000)).toEqual(jobs.slice(81 + WINDOW, 131 + WINDOW));
});

test("a long line that does not move at all is announced at the second look", () => {
  const jobs = unqueued(2 * WINDOW, 5);
  const line = new Line();
  line.next(jobs, NOW);
  expect(line.next(jobs, NOW + 1000)).toEqual(jobs.slice(0, WINDOW));
});

test("a line that keeps moving passes no job over for more than half a minute", () => {
  const [[unlucky], others] = [unqueued(1, 28), unqueued(3 * WINDOW, 5)];
  const line = new Line();
  line.next([unlucky, ...others], NOW);
  expect(line.next([unlucky, ...others.slice(40)], NOW + 1000)).toEqual([]);
  expect(line.next([unlucky, ...others.slice(80)], NOW + 2000)).toEqual([unlucky]);
});

test("jobs that an event does not help give up their places, and are not announced twice", () => {
  const [stuck, young] = [unplaced(WINDOW, 60), unqueued(3, 30)];
  const line = new Line();
  line.next([...stuck, ...young], NOW);
  expect(line.next([...stuck, ...young], NOW + 15_000)).toEqual(young);
  expect(line.next(stuck, NOW + 16_000)).toBeUndefined();
});

test("a job is announced again for its next wait, but not before it is overdue", () => {
  const [job] = unqueued(1, 30);
  const line = new Line();
  expect(line.next([job], NOW)).toEqual([job]);
  expect(line.next([reserved(job, 0)], NOW + 1000)).toBeUndefined();
  expect(line.next([reserved(job, 0)], NOW + 3000)).toEqual([reserved(job, 0)]);
});

test("the functions that serve jobs keep an event for as long as the sweep thinks", () => {
  const wired = readWiring(readFileSync("serverless.yml", "utf8"), stackValues({}));
  const ages = wired
    .filter(({ name }) => ["dispatch", "reconcile-job"].includes(name))
    .map((each) => each.maxEventAgeMs);
  expect(ages).toEqual([MAX_EVENT_AGE_MS, MAX_EVENT_AGE_MS]);
});

test("only a crowd of events about jobs is packed, in order and with none left out", () => {
  const some = (type, count) => Array.from({ length: count }, (_, name) => ({ type, name }));
  const events = packed([...some("DispatchDue", 21), ...some("JobChanged", 10), ...some("ClusterChanged", 11)]);
  const names = (type) =>
    events
      .filter((each) => each.type === type)
      .map(({ detail }) => [detail, ...(detail.others ?? [])].map(({ name }) => name));
  expect(names("DispatchDue").map((each) => each.length)).toEqual([10, 10, 1]);
  expect(names("DispatchDue").flat()).toEqual([...Array(21).keys()]);
  expect([names("JobChanged").length, names("ClusterChanged").length]).toEqual([10, 11]);
});
