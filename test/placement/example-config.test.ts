import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bundleOptions } from "../../lib/tools/stack/bundle.ts";
import { aCluster, placed } from "./builders.ts";

const root = join(import.meta.dirname, "../..");
const directory = mkdtempSync(join(tmpdir(), "berth-config-"));
let bundled;

beforeAll(async () => {
  const contents = `
    export { aJob, place } from "./test/placement/builders.ts";
    export { placementShape } from "./lib/scheduling/placement/shape.ts";
    export { kindNamed } from "./lib/model/jobs/kinds.ts";
    export { podSetsOf } from "./lib/model/jobs/pod-sets.ts";`;
  const outfile = join(directory, "index.mjs");
  await build({
    ...bundleOptions(root, join(root, "examples/plugin/berth.config.ts")),
    stdin: { contents, resolveDir: root },
    outfile,
  });
  bundled = await import(outfile);
}, 60_000);
afterAll(() => rmSync(directory, { recursive: true }));

const reading = (dataset) => ({ template: { metadata: { annotations: { "example.com/dataset": dataset } } } });

test("the example's plugin filters and ranks once it is bundled", () => {
  const storing = (name, medium) => aCluster(name, { labels: { "datasets.example.com/stars": medium } });
  const clusters = [aCluster("a"), storing("b", "hdd"), storing("c", "ssd")];
  expect(bundled.place({ clusters, job: reading("stars") })).toEqual(placed("c", "b"));
  expect(bundled.place({ clusters })).toEqual(placed("a", "b", "c"));
  expect(bundled.place({ clusters, job: reading("fish") }).message).toContain("a, b, c: has no copy of fish");
});

test("jobs that the plugin can tell apart do not share an answer", () => {
  const [stars, fish] = ["stars", "fish"].map((dataset) => bundled.aJob(reading(dataset)));
  expect(bundled.placementShape(stars.workload, stars.podSets)).not.toBe(
    bundled.placementShape(fish.workload, fish.podSets),
  );
});

test("the example's job kind gets pod sets", () => {
  const template = { spec: { containers: [{ name: "main" }] } };
  const job = {
    kind: bundled.kindNamed("Simulation.example.com"),
    object: { metadata: {}, spec: { replicas: 3, template } },
  };
  expect(bundled.podSetsOf(job)).toEqual([{ name: "main", count: 3, template }]);
  expect(job.kind.outcome({ ...job.object, status: { phase: "Done" } })).toEqual({ succeeded: true, message: "Done" });
});
