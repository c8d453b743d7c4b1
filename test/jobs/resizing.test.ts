import { expect, test } from "vitest";
import { KUEUE } from "../../lib/model/api/names.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { nextJobStep } from "../../lib/model/jobs/next-job-step.ts";
import { asAdmitted, asSubmitted } from "../../lib/model/jobs/pod-additions.ts";
import { newWorkloadFor } from "../../lib/model/jobs/workload-for.ts";
import { reserved, withProgress } from "../../lib/model/workload/transitions.ts";
import { admissionStateOf } from "../../lib/scheduling/admission/state.ts";
import { oneQueue } from "../dashboard/in-memory.ts";
import { aJob } from "../support/objects.ts";

/** A Job of four pods that can make do with two, as it runs on the manager with `granted`. */
function runningWith(granted) {
  const request = { pods: 4, annotations: { [KUEUE.minParallelism]: "2" }, spec: { suspend: false } };
  const { metadata, spec } = aJob("lab", "train", request);
  const job = { kind: batchJob, object: { metadata: { ...metadata, uid: "u" }, spec } };
  const admission = {
    clusterQueue: "q",
    podSetAssignments: [{ name: "main", count: granted, resourceUsage: { cpu: granted } }],
  };
  const workload = reserved(newWorkloadFor(job, 0), { id: "1", admission, checks: [] }, 0);
  return { workload, job: { ...job, object: asAdmitted(job, workload, new Map()) } };
}

test.each([2, 3, 4])("a Job that was granted %i pods stays as it runs, and queues again for all four", (granted) => {
  const { job, workload } = runningWith(granted);
  expect([job.object.spec.parallelism, nextJobStep(job, workload).kind]).toEqual([granted, "none"]);
  expect(asSubmitted(job, workload).spec.parallelism).toBe(4);
});

test("a Job that its user has shrunk queues again at that size", () => {
  const { job, workload } = runningWith(4);
  const shrunk = { ...job, object: { ...job.object, spec: { ...job.object.spec, parallelism: 3 } } };
  expect(asSubmitted(shrunk, workload).spec.parallelism).toBe(3);
});

test.each([
  { granted: 3, succeeded: 1, held: 3n },
  { granted: 3, succeeded: 2, held: 2n },
  { granted: 3, succeeded: 3, held: 1n },
  { granted: 2, succeeded: 3, held: 1n },
  { granted: 4, succeeded: 3, held: 1n },
])("granted $granted pods, with $succeeded of 4 done, it holds $held pods' quota", ({ granted, succeeded, held }) => {
  const { job, workload } = runningWith(granted);
  const progressed = withProgress(workload, { ...job, object: { ...job.object, status: { succeeded } } }, 0);
  const [holder] = admissionStateOf(oneQueue(), [progressed], 0).snapshot.holders;
  expect(holder.assignment[0].usage).toEqual({ cpu: held * 1000n });
});
