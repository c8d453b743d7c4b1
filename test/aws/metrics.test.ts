import { afterEach, expect, test, vi } from "vitest";

afterEach(() => vi.restoreAllMocks());

async function written(metrics: boolean, name: string, value: number) {
  vi.resetModules();
  vi.stubEnv("BERTH_PARAMETERS", JSON.stringify({ metrics: String(metrics) }));
  vi.stubEnv("BERTH_STACK", "arn:aws:cloudformation:us-east-1:111122223333:stack/berth-prod/0a1b");
  const { emitMetric } = await import("../../lib/clients/aws/metrics.ts");
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  emitMetric(name, value);
  return write.mock.calls.map(([line]) => JSON.parse(String(line)));
}

test("writes the metric under the namespace and dimension that the alarm watches", async () => {
  const metric = { Namespace: "Berth", Dimensions: [["service"]], Metrics: [{ Name: "AllWorkersLost" }] };
  expect(await written(false, "AllWorkersLost", 1)).toMatchObject([
    { _aws: { CloudWatchMetrics: [metric] }, service: "berth-prod", AllWorkersLost: 1 },
  ]);
});

test.each([
  [false, "AllWorkersLost", 0, 0],
  [false, "Pending", 3, 0],
  [true, "AllWorkersLost", 0, 1],
  [true, "Pending", 3, 1],
])("with metrics=%s, %s at %d writes %d lines", async (metrics, name, value, lines) => {
  expect(await written(metrics, name, value)).toHaveLength(lines);
});
