import { expect, test } from "vitest";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { countIndexes } from "../../lib/model/jobs/kinds/batch-job-status.ts";

test.each([
  [undefined, 0],
  ["", 0],
  ["0", 1],
  ["0-2", 3],
  ["1,3-5,9-11", 7],
])("the index list %j names %i", (list, count) => {
  expect(countIndexes(list)).toBe(count);
});

test.each([
  { title: "nothing before an index ends", status: {}, reclaimable: 0 },
  { title: "nothing while other indexes wait their turn", status: { succeeded: 2 }, reclaimable: 0 },
  { title: "the pods that no index is left for", status: { succeeded: 3 }, reclaimable: 1 },
  { title: "nothing for a failure that is retried", status: { succeeded: 2, failed: 3 }, reclaimable: 0 },
  {
    title: "the pods of indexes that failed for good",
    status: { succeeded: 2, failedIndexes: "0,4-5" },
    reclaimable: 3,
  },
])("an Indexed Job of 6, run 4 at a time, gives back $title", ({ status, reclaimable }) => {
  const job = { metadata: {}, spec: { completionMode: "Indexed", completions: 6, parallelism: 4 }, status };
  expect(batchJob.podGroups(job)).toMatchObject([{ count: 4, reclaimable }]);
});

test.each([
  [{ ready: 3 }, false],
  [{ ready: 3, failed: 1 }, false],
  [{ ready: 3, failed: 1, failedIndexes: "0" }, true],
])("with %j, the readiness of an Indexed Job of 4 is %s", (status, isReady) => {
  const spec = { completionMode: "Indexed", completions: 4, parallelism: 4 };
  expect(batchJob.arePodsReady({ metadata: {}, spec, status })).toBe(isReady);
});
