import { describe, expect, test } from "vitest";
import { forRequests } from "../../lib/clients/manager/out-of-step.ts";
import { nextStep } from "../../lib/controllers/dispatch/next-step.ts";
import { eventsFor } from "../../lib/controllers/notify/notify.ts";
import { provisioningRequestConfigs } from "../../lib/model/api/kueue.ts";
import { KUEUE, MANAGER, MARK } from "../../lib/model/api/names.ts";
import { CONSUMES_REQUEST, PROVISIONING_CLASS } from "../../lib/model/api/provisioning.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { jobSet } from "../../lib/model/jobs/kinds/job-set.ts";
import { withCheckUpdates } from "../../lib/model/jobs/pod-additions.ts";
import { templatesOf } from "../../lib/model/jobs/pod-sets.ts";
import { newWorkloadFor } from "../../lib/model/jobs/workload-for.ts";
import { answerIn, withAnswers } from "../../lib/model/provisioning/answer.ts";
import { activityOf, withConfig } from "../../lib/model/provisioning/check.ts";
import { wantedRequest } from "../../lib/model/provisioning/request.ts";
import { withStatus } from "../../lib/model/workload/stored-state.ts";
import { admittedIfReady, claimed, reserved } from "../../lib/model/workload/transitions.ts";
import * as planning from "../insight/planning.ts";
import { aJob } from "../support/objects.ts";

const NOW = Date.parse("2030-01-01T00:00:00Z");
const GPU = "nvidia.com/gpu";

const aConfig = (spec) =>
  provisioningRequestConfigs.schema.parse({
    metadata: { name: "c" },
    spec: { provisioningClassName: "atomic", ...spec },
  });

const crew = (name, replicas, resources, image = "task") => ({
  name,
  replicas,
  template: { spec: { template: { spec: { containers: [{ name: "main", image, resources }] } } } },
});
const oneGpu = { limits: { [GPU]: "1" } };
const aJobSet = (metadata = {}) => ({
  kind: jobSet,
  object: {
    metadata: { namespace: "lab", name: "train", uid: "u", ...metadata },
    spec: {
      replicatedJobs: [
        crew("driver", 1, { requests: { cpu: "1" } }),
        crew("a", 2, oneGpu),
        crew("b", 3, oneGpu),
        crew("c", 4, oneGpu, "other"),
        crew("idle", 0, oneGpu),
      ],
    },
  },
});
const reserve = (job, { id = "1", checks = ["nodes"], clusters = {}, podSetAssignments = [] } = {}) =>
  reserved(
    newWorkloadFor(job, NOW),
    { id, admission: { clusterQueue: "q", podSetAssignments }, checks, clusters },
    NOW,
  );
const wanted = (spec = {}, job = aJobSet(), workload = reserve(job)) =>
  wantedRequest(job, workload, "nodes", aConfig(spec).spec);

describe("a request", () => {
  test.each([
    ["has each pod set that has pods", {}, [1, 2, 3, 4], ["driver", "a", "b", "c"]],
    ["has only those that ask for a managed resource", { managedResources: [GPU] }, [2, 3, 4], ["a", "b", "c"]],
    [
      "merges identical templates",
      { podSetMergePolicy: "IdenticalPodTemplates" },
      [1, 5, 4],
      ["driver", "a", "b", "c"],
    ],
    [
      "merges those that are scheduled alike",
      { podSetMergePolicy: "IdenticalWorkloadSchedulingRequirements", managedResources: [GPU] },
      [9],
      ["a", "b", "c"],
    ],
    ["is not made without a managed resource", { managedResources: ["amd.com/gpu"] }, undefined, undefined],
  ])("%s", (_, spec, counts, podSets) => {
    const request = wanted(spec);
    expect([request?.spec.podSets.map(({ count }) => count), request?.podSets]).toEqual([counts, podSets]);
  });

  test("asks for the admitted count, with limits as requests and the job's own parameters", () => {
    const job = aJobSet({ annotations: { [`${KUEUE.provisioningParameter}ttl`]: "9", other: "x" } });
    const workload = reserve(job, { podSetAssignments: [{ name: "a", count: 1 }] });
    const { spec, templates } = wanted({ managedResources: [GPU], parameters: { ttl: "1", zone: "a" } }, job, workload);
    expect([spec.parameters, spec.podSets[0].count]).toEqual([{ ttl: "9", zone: "a" }, 1]);
    expect(templates.get(spec.podSets[0].podTemplateRef.name).spec.containers[0].resources.requests).toEqual({
      [GPU]: "1",
    });
  });

  test("has another name for another reservation, copy or configuration, and only then", () => {
    const others = [
      wanted({}, aJobSet(), reserve(aJobSet(), { id: "2" })),
      wanted({}, aJobSet({ uid: "v" }), reserve(aJobSet())),
      wanted({ parameters: { ttl: "1" } }),
      wanted({ provisioningClassName: "check" }),
    ];
    expect(new Set([wanted(), ...others].map(({ name }) => name)).size).toBe(5);
    expect(wanted({ retryStrategy: { backoffLimitCount: 9 } }).name).toBe(wanted().name);
  });

  test("has valid names for the longest job's", () => {
    const { templates } = wanted({}, aJobSet({ name: `${"a".repeat(192)}.${"b".repeat(60)}` }));
    for (const name of templates.keys()) expect(name).toMatch(/^jobset-a+-[0-9a-f]{16}-\d$/);
  });
});

const answered = (types, { isAdmitted = false, config = {} } = {}) => {
  const conditions = types.map((type) => ({ type, status: "True", message: `said ${type}` }));
  const status = { conditions, provisioningClassDetails: { Pool: "p7" } };
  const request = { metadata: { name: "r" }, spec: { provisioningClassName: "atomic" }, status };
  return answerIn(request, { check: "nodes", config: aConfig(config).spec, podSets: ["a"], where: "east" }, isAdmitted);
};

describe("the check", () => {
  test.each([
    [[], {}, { state: "Pending", message: "ProvisioningRequest r on east has no answer from an autoscaler yet." }],
    [["Accepted"], { retryCount: 2 }, { state: "Pending", retryCount: 2 }],
    [["Accepted", "Provisioned"], { retryCount: 2 }, { state: "Ready" }],
    [
      ["Failed"],
      {},
      { state: "Retry", requeueAfterSeconds: 60, message: expect.stringContaining("failed: said Failed.") },
    ],
    [["Failed"], { retryCount: 2 }, { state: "Retry", retryCount: 2, requeueAfterSeconds: 240 }],
    [["Failed"], { retryCount: 3 }, { state: "Rejected" }],
    [
      ["Failed"],
      { retryCount: 5000, config: { retryStrategy: { backoffLimitCount: 9000 } } },
      { state: "Retry", retryCount: 5000, requeueAfterSeconds: 1800 },
    ],
    [["Failed"], { config: { retryStrategy: { backoffLimitCount: 0 } } }, { state: "Rejected" }],
    [["Provisioned", "BookingExpired"], {}, { state: "Retry" }],
    [["Provisioned", "BookingExpired"], { isAdmitted: true }, { state: "Ready" }],
    [["Provisioned", "BookingExpired", "CapacityRevoked"], { isAdmitted: true }, { state: "Rejected" }],
  ])("after %j with %j", (types, given, expected) => {
    const admissionChecks = [{ name: "nodes", state: "Pending", retryCount: given.retryCount }];
    const [check] = withAnswers({ status: { admissionChecks } }, [answered(types, given)], NOW).status.admissionChecks;
    expect(check).toMatchObject(expected);
    expect(check.retryCount).toBe(expected.retryCount);
  });

  test("gives its pod sets the request's name and the details that it has", () => {
    const nodeSelector = ["Pool", "constructor"].map((detail) => ({
      key: detail,
      valueFromProvisioningClassDetail: detail,
    }));
    const answer = answered(["Provisioned"], { config: { podSetUpdates: { nodeSelector } } });
    const object = withCheckUpdates(aJobSet(), withAnswers(reserve(aJobSet()), [answer], NOW));
    const [driver, a] = templatesOf({ kind: jobSet, object });
    expect(a.metadata.annotations).toEqual({ [CONSUMES_REQUEST]: "r", [PROVISIONING_CLASS]: "atomic" });
    expect([a.spec.nodeSelector, driver]).toEqual([{ Pool: "p7" }, templatesOf(aJobSet())[0]]);
  });

  const parameters = { apiGroup: KUEUE.group, kind: "ProvisioningRequestConfig", name: "c" };
  test.each([
    [parameters, aConfig({}), true, "class atomic"],
    [undefined, aConfig({}), false, "must name a ProvisioningRequestConfig"],
    [{ ...parameters, kind: "MultiKueueConfig" }, aConfig({}), false, "must name a ProvisioningRequestConfig"],
    [{ ...parameters, name: "d" }, aConfig({}), false, "ProvisioningRequestConfig d does not exist"],
    [parameters, { metadata: { name: "c" } }, false, "has no spec.provisioningClassName"],
    [
      parameters,
      aConfig({ retryStrategy: { backoffBaseSeconds: -1 } }),
      false,
      "negative spec.retryStrategy.backoffBase",
    ],
  ])("with the parameters %j and %j is active: %s", (parameters, config, holds, words) => {
    const verdict = activityOf(withConfig({ metadata: { name: "nodes" }, spec: { parameters } }, [config]));
    expect(verdict).toMatchObject({ holds, message: expect.stringContaining(words) });
  });
});

describe("a Workload with the check", () => {
  const job = {
    kind: batchJob,
    object: aJob("lab", "train", { spec: { suspend: true, managedBy: KUEUE.multiKueue } }),
  };
  const ready = (workload) => withAnswers(workload, [answered(["Provisioned"])], NOW);
  const nominated = reserve(job, { checks: ["mk", "nodes"], clusters: { nominatedClusterNames: ["a"] } });
  const onWorker = claimed(ready(nominated), "a", "mk", NOW);
  const provisioning = [{ name: "nodes" }];

  test.each([
    ["is provisioned on the manager", reserve(job), { provisioning }, "provision", true],
    [
      "has its booking watched until its other checks pass",
      ready(reserve(job, { checks: ["nodes", "x"] })),
      {},
      "provision",
      true,
    ],
    [
      "is offered to workers without a request on the manager",
      nominated,
      { provisioning, dueCheck: "mk" },
      "offer",
      false,
    ],
    ["is requeued if its copy, and so its request, is deleted", onWorker, {}, "evict", true],
  ])("%s", (_, workload, seen, step, isSwept) => {
    expect(nextStep({ job, workload, execution: undefined, ...seen }).kind).toBe(step);
    expect(forRequests({ unfinished: [workload] })).toHaveLength(isSwept ? 1 : 0);
  });

  test("is not swept once it runs without a request, or waits", () => {
    const running = admittedIfReady(reserve(job, { checks: [] }), NOW);
    expect(forRequests({ unfinished: [running, withStatus(running, { admission: undefined })] })).toEqual([]);
  });

  test.each([MANAGER, "a"])("is looked at when %s has an answer", (cluster) => {
    const metadata = {
      namespace: "lab",
      name: "r",
      uid: "u",
      resourceVersion: "1",
      annotations: { [MARK.workloadName]: "w" },
    };
    const kind = { group: "autoscaling.x-k8s.io", version: "v1", kind: "ProvisioningRequest" };
    const request = {
      kind,
      resource: { ...kind, resource: "provisioningrequests" },
      object: { metadata },
      oldObject: { metadata },
    };
    expect(eventsFor(cluster, request)).toMatchObject([{ type: "DispatchDue", namespace: "lab", workload: "w" }]);
  });
});

test.each([
  ["is sent to a worker that lacks its nodes", "[{ name: fleet }, { name: nodes }]", "east"],
  ["is not without the check", "[{ name: fleet }]", undefined],
])("in a plan, a job %s", async (_, checks, cluster) => {
  const kueue = (kind, name, spec) =>
    `{ apiVersion: ${KUEUE.group}/v1beta2, kind: ${kind}, metadata: { name: ${name} }, spec: ${spec} }\n`;
  const check = (name, controller, kind) =>
    kueue(
      "AdmissionCheck",
      name,
      `{ controllerName: ${controller}, parameters: { apiGroup: ${KUEUE.group}, kind: ${kind}, name: ${name} } }`,
    );
  const small = "{ count: 1, allocatable: { cpu: 1, pods: 9 }, free: { cpu: 1, pods: 9 } }";
  const report = await planning.planOf(
    planning.together(
      planning.BASICS,
      kueue("MultiKueueConfig", "fleet", "{ clusters: [east] }"),
      kueue("ProvisioningRequestConfig", "nodes", "{ provisioningClassName: atomic }"),
      check("fleet", KUEUE.multiKueue, "MultiKueueConfig"),
      check("nodes", KUEUE.provisioning, "ProvisioningRequestConfig"),
      `{ apiVersion: berth.dev/v1alpha1, kind: WorkerCluster, metadata: { name: east }, spec: {}, status: { nodeShapes: [${small}] } }\n`,
      planning.aQueue("main", 8, `admissionChecksStrategy: { admissionChecks: ${checks} }`),
      planning.aJob("train", 4),
    ),
  );
  expect([report.mistakes, report.warnings]).toEqual([[], []]);
  expect(report.jobs.map((job) => job.cluster)).toEqual([cluster]);
});
