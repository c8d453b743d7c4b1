import { expect, test } from "vitest";
import { versionProblem } from "../../lib/model/api/kubernetes-version.ts";
import { droppedFields } from "../../lib/model/jobs/dropped-fields.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { JOB_KINDS } from "../../lib/model/jobs/kinds.ts";
import { judgeWorker } from "../../lib/tools/cli/actions/doctor-workers.ts";

test.each([
  ["manager", "1.31", "unsupported"],
  ["manager", "v1.32.0-eks-a18cd3a", undefined],
  ["worker", "v1.4.0", "unsupported"],
  ["worker", "v1.29.15+k3s1", "unsupported"],
  ["worker", "v1.30.0", undefined],
  ["worker", "v1.34.9-gke.100", undefined],
  ["worker", "v1.100.0", "untested"],
  ["worker", "v2.0.0", "untested"],
  ["worker", "nightly", "untested"],
])("a %s on %s is %s", (role, version, kind) => {
  expect(versionProblem(role, version)?.kind).toBe(kind);
});

test.each([
  ["v1.29.4", "Failed"],
  ["v1.30.3", "OK"],
  ["v1.99.0", "Warning"],
])("doctor's result for a healthy worker on %s is %s", (kubernetesVersion, status) => {
  const conditions = [{ type: "Reachable", status: "True" }];
  const record = { spec: {}, status: { kubernetesVersion, nodeShapes: [], conditions } };
  expect(judgeWorker("w", record, true)).toMatchObject({ status, message: expect.stringContaining(kubernetesVersion) });
});

test.each([
  [[{ type: "Reachable", status: "True", reason: "Returning", message: "too slow" }]],
  [
    [
      { type: "Reachable", status: "True" },
      { type: "Surveyed", status: "False", message: "too slow" },
    ],
  ],
])("doctor warns of a worker with the conditions %j", (conditions) => {
  const record = { spec: {}, status: { nodeShapes: [], conditions } };
  expect(judgeWorker("w", record, true)).toMatchObject({
    status: "Warning",
    message: expect.stringContaining("too slow"),
  });
});

test.each(JOB_KINDS.filter((kind) => kind.endedStatus))("a $kind reads the outcome that it was given", (kind) => {
  for (const succeeded of [true, false]) {
    const status = kind.endedStatus({}, { succeeded, message: "why" }, "2030-01-01T00:00:00Z");
    // An AppWrapper's phase has no message.
    expect(kind.outcome({ status })).toEqual({ succeeded, message: kind.kind === "AppWrapper" ? "" : "why" });
  }
});

test.each([
  [["Complete"], {}, false],
  [["FailureTarget", "Failed"], {}, false],
  [["SuccessCriteriaMet", "Complete"], { successPolicy: {} }, false],
  [["SuccessCriteriaMet", "Complete"], {}, true],
])("that a copy with %j and the spec %j has no pods left is %s", (types, spec, isSure) => {
  const conditions = types.map((type) => ({ type, status: "True" }));
  expect(batchJob.copyEndedAfterPods({ spec, status: { conditions } })).toBe(isSure);
});

const main = { name: "main", lifecycle: { stopSignal: "SIGINT" } };

test.each([
  ["a field that is false", { hostUsers: false }, {}, ["hostUsers"]],
  [
    "a field of a container behind an added one",
    { containers: [main] },
    { containers: [{ name: "proxy" }, { name: "main", lifecycle: {} }] },
    ["containers[0].lifecycle.stopSignal"],
  ],
  [
    "a field of an item without a name",
    { sources: [{ a: 1 }, { b: 1 }] },
    { sources: [{ a: 1 }, {}] },
    ["sources[1].b"],
  ],
  ["no item that a webhook removed", { containers: [main] }, { containers: [{ name: "other" }] }, []],
  ["no selector that a webhook replaced", { nodeSelector: { a: "1" } }, { nodeSelector: { b: "1" } }, []],
  ["no changed value and no empty one", { hostname: "a", securityContext: {} }, { hostname: "b" }, []],
])("the comparison with a copy finds %s", (_, sent, stored, paths) => {
  const job = (spec) => ({ kind: batchJob, object: { metadata: {}, spec: { template: { spec } } } });
  expect(droppedFields(job(sent), job(stored))).toEqual(paths.map((path) => `spec.template.spec.${path}`));
});
