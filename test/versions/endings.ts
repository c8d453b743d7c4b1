import * as fc from "fast-check";
import { expect, test } from "vitest";
import { holds } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { mergePatch } from "../../lib/model/api/merge-patch.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { eventsOf } from "../dispatch/tools.ts";
import { jobs, type Scene, scene, type TestFleet } from "../support/index.ts";

export const conditionsOf = ({ status }) => status.conditions.map(({ type }) => type);

async function failWithCode(s: Scene, name: string) {
  const worker = await s.running(name);
  const [pod] = await s.livePods(name, worker);
  const state = { terminated: { exitCode: 42 } };
  const containerStatuses = [{ name: "main", image: "task", imageID: "", ready: false, restartCount: 0, state }];
  await worker.client.patchStatus(
    pods,
    { ...pod.metadata, resourceVersion: "" },
    { phase: "Failed", containerStatuses },
  );
}

const failOne = (s: Scene, name: string) => s.endPods(name, "Failed", 1);
const perIndex = { completionMode: "Indexed", backoffLimit: undefined, backoffLimitPerIndex: 0 };
const podFailurePolicy = { rules: [{ action: "FailJob", onExitCodes: { operator: "In", values: [42] } }] };

/** By the job's name: its spec, what its two pods do, the reason of its failure if it fails, and what else it shows. */
const ENDINGS = {
  success: { end: (s, name) => s.endPods(name), shows: { succeeded: 2 } },
  indexed: {
    spec: { completionMode: "Indexed" },
    end: (s, name) => s.endPods(name),
    shows: { completedIndexes: "0,1" },
  },
  backoff: { end: failOne, reason: "BackoffLimitExceeded" },
  deadline: { spec: { activeDeadlineSeconds: 1 }, reason: "DeadlineExceeded" },
  policy: { spec: { podFailurePolicy }, end: failWithCode, reason: "PodFailurePolicy" },
  indexes: {
    spec: perIndex,
    end: (s, name) => s.endPods(name, "Failed"),
    reason: "FailedIndexes",
    shows: { failedIndexes: "0,1" },
  },
  "max-indexes": { spec: { ...perIndex, maxFailedIndexes: 0 }, end: failOne, reason: "MaxFailedIndexesExceeded" },
};

/** Each way in which the worker's own Job controller ends a Job. */
export function testEndings(fleet: () => TestFleet, worker: string): void {
  test(`every way in which a Job ends on ${worker} is shown on the manager`, async () => {
    const s = await scene(fleet());
    await s.queue({ quota: { cpu: "20" }, dispatch: [worker] });
    const run = async ([name, { spec, end, reason, shows = {} }]) => {
      await s.submit(name, { pods: 2, spec });
      await end?.(s, name);
      await s.reaches(name, "Finished");
      const job = await s.job(name);
      const wanted = reason ? ["FailureTarget", "Failed"] : ["SuccessCriteriaMet", "Complete"];
      expect(job.status, name).toMatchObject({
        ...shows,
        conditions: wanted.map((type) => ({ type, ...(reason && { reason }) })),
      });
      expect((await eventsOf(s, name)).join("\n"), name).not.toContain("StatusRefused");
    };
    await Promise.all(Object.entries(ENDINGS).map(run));
  });
}

const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined });
const time = fc.constantFrom("2030-01-01T00:00:00Z", "2030-01-01T00:01:00Z", "2030-01-01T00:02:00Z");
const count = maybe(fc.nat(2));
const TYPES = ["Suspended", "SuccessCriteriaMet", "FailureTarget", "Complete", "Failed"];

/** More than any controller writes: a worker on 1.30 checks almost nothing in a status. */
const anyStatus = fc.record({
  ...{ active: count, ready: count, terminating: count, succeeded: count, failed: count },
  ...{ startTime: maybe(time), completionTime: maybe(time) },
  uncountedTerminatedPods: fc.constantFrom(undefined, {}, { failed: ["a-pod"] }),
  conditions: fc.uniqueArray(
    fc.record({
      type: fc.constantFrom(...TYPES),
      status: fc.constantFrom("True", "False"),
      lastTransitionTime: maybe(time),
    }),
    { selector: ({ type }) => type },
  ),
});

export function testAnyStatus(fleet: () => TestFleet): void {
  test("the manager accepts the translation of any status, after any earlier one", async () => {
    const s = await scene(fleet());
    const { client } = s.manager;
    const trial = client.with({ dryRun: true });
    const earlier = [{}, { startTime: "2030-01-01T00:01:00Z", active: 2, ready: 2, succeeded: 1, failed: 1 }];
    for (const [index, status] of earlier.entries()) {
      const made = await s.submit(`shown-${index}`, { queue: null, pods: 3, spec: { managedBy: KUEUE.multiKueue } });
      const job = await client.patchStatus(jobs, made.metadata, status);
      const write = (next) => trial.patchStatus(jobs, job.metadata, mergePatch(job.status, next) ?? {});
      const property = fc.asyncProperty(anyStatus, async (remote) => {
        const copy = { ...job, status: remote };
        expect(batchJob.outcome(await write(batchJob.mergeStatus(job, copy)))).toEqual(batchJob.outcome(copy));
      });
      await fc.assert(property, { seed: 1, numRuns: 100 });
      for (const succeeded of [true, false]) {
        const ended = await write(batchJob.endedStatus(job, { succeeded, message: "" }, "2030-01-01T00:00:00Z"));
        expect(holds(ended, succeeded ? "Complete" : "Failed")).toBe(true);
      }
    }
  });
}
