import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { newUsage } from "../../lib/tools/sandbox/host/usage.ts";
import { chart } from "./chart.ts";
import { figure, percentile, table } from "./figures.ts";
import { billedMs, dollars, usedBetween } from "./prices.ts";
import { between, concernsDispatch, isRead, parseRequests, total } from "./requests.ts";
import { openFleet } from "./subject.ts";

test("a percentile is the value at the nearest rank", () => {
  expect([0.5, 0.95].map((fraction) => percentile([100, 9, 20, 3], fraction))).toEqual([9, 100]);
  expect(() => percentile([], 0.5)).toThrow("Nothing was measured");
});

test("the table rounds and aligns", () => {
  const figures = [figure("burst", 14.267, "jobs/s"), figure("size", 15_001)];
  expect(table({ a: figures })).toBe("a  burst   14.3 jobs/s\na  size   15001");
});

test("requests are counted between two readings, without pods, Events and health checks", () => {
  const series = (verb, resource, subresource, count) =>
    `apiserver_request_total{code="200",resource="${resource}",subresource="${subresource}",verb="${verb}"} ${count}`;
  const before = parseRequests("manager", series("PATCH", "jobs", "status", 5));
  const lines = [
    series("PATCH", "jobs", "status", "1.2e+01"),
    series("LIST", "workloads", "", 3),
    series("POST", "events", "", 9),
    series("PATCH", "pods", "status", 9),
    series("GET", "", "/readyz", 9),
  ];
  const added = between(before, parseRequests("manager", lines.join("\n"))).filter(concernsDispatch);
  expect([total(added), total(added.filter(isRead))]).toEqual([10, 3]);
});

test.each([
  { memoryMb: 1769 / 4, expectedMs: 4 * 30 + 90 + 1 },
  { memoryMb: 2 * 1769, expectedMs: 30 + 90 + 1 },
])("at $memoryMb MB, CPU time stretches and waiting does not", ({ memoryMb, expectedMs }) => {
  const usage = { ...newUsage(memoryMb), invocations: 2, durationMs: 100, cpuMs: 10, coldStartCpuMs: 20 };
  expect(billedMs(usage)).toBe(expectedMs);
});

test("the bill adds duration, invocations, events and requests", () => {
  const before = { notify: { ...newUsage(1024), eventsPublished: 1e6 } };
  const after = { ...newUsage(1024), invocations: 1e6, durationMs: 99.5e6, eventsPublished: 3e6, httpRequests: 1e6 };
  expect(dollars(usedBetween(before, { notify: after }))).toBeCloseTo(1.33334 + 0.2 + 2 + 1, 5);
});

test("the chart draws bars in proportion", () => {
  const names = ["burst", "single job, median", "handover, median", "writes"];
  const result = (label, value) => ({ label, parts: { dispatch: names.map((name) => figure(name, value)) } });
  const svg = chart([result("Berth", 10), result("A & B", 5)]);
  expect([...svg.matchAll(/width="(\d+)"/g)].slice(0, 2).map(([, width]) => width)).toEqual(["170", "85"]);
  expect(svg).toContain("A &#38; B");
  expect(() => chart([{ label: "Empty", parts: {} }])).toThrow('"Empty" has no figures');
});

test("a fleet that is not on this machine has to be asked for", () => {
  const directory = mkdtempSync(join(tmpdir(), "berth-test-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const kubeconfig = {
    "current-context": "a",
    clusters: [{ name: "a", cluster: { server: "https://manager.invalid" } }],
    users: [{ name: "a", user: {} }],
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
  };
  writeFileSync(join(directory, "manager.kubeconfig"), JSON.stringify(kubeconfig));
  expect(() => openFleet(new AsyncDisposableStack(), directory)).toThrow("--allow-remote");
});
