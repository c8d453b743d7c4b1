import { describe, expect, test } from "vitest";
import { eventsForRunner } from "../../lib/clients/manager/commit.ts";
import { podSetsToOffer } from "../../lib/controllers/dispatch/kueue-worker.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { batchJob } from "../../lib/model/jobs/kinds/batch-job.ts";
import { kindNamed } from "../../lib/model/jobs/kinds.ts";
import { nextJobStep } from "../../lib/model/jobs/next-job-step.ts";
import { asAdmitted, asSubmitted } from "../../lib/model/jobs/pod-additions.ts";
import { podSetsOf } from "../../lib/model/jobs/pod-sets.ts";
import { inStepWith, newWorkloadFor } from "../../lib/model/jobs/workload-for.ts";
import { encodeTopologyAssignment } from "../../lib/model/topology/assignment.ts";
import { HOSTNAME } from "../../lib/model/topology/request.ts";
import { withStatus } from "../../lib/model/workload/stored-state.ts";
import { claimed, evicted, released, reserved } from "../../lib/model/workload/transitions.ts";
import { aJob } from "../support/objects.ts";
import { asking, GATE, onHosts, RACK } from "./objects.ts";

const INDEX = { podIndexLabel: "batch.kubernetes.io/job-completion-index" };
const IN_RACK = { required: RACK };

function job(asked, podSpec, spec) {
  const { metadata, ...rest } = aJob("ns", "train", {
    pods: 4,
    podAnnotations: asking(asked),
    podSpec,
    spec: { suspend: true, ...spec },
  });
  return { kind: batchJob, object: { metadata: { ...metadata, uid: "u" }, ...rest } };
}

const admission = (assignment) => ({
  clusterQueue: "q",
  podSetAssignments: [
    { name: "main", count: 4, topologyAssignment: assignment && encodeTopologyAssignment(assignment) },
  ],
});
const admit = (workload, assignment) =>
  reserved(workload, { id: "1", admission: admission(assignment), checks: [], clusters: {} }, 0);

test.each([
  [{}, undefined],
  [IN_RACK, { required: RACK, ...INDEX }],
  [{ unconstrained: "true" }, { unconstrained: true, ...INDEX }],
  [
    { preferred: RACK, unconstrained: "false" },
    { preferred: RACK, ...INDEX },
  ],
  [
    { sliceLevel: RACK, sliceSize: "2" },
    { podSetSliceRequiredTopology: RACK, podSetSliceSize: 2, ...INDEX },
  ],
  [
    { sliceLayers: `[{"topology": "${RACK}", "size": 2}]` },
    { podsetSliceRequiredTopologyConstraints: [{ topology: RACK, size: 2 }], ...INDEX },
  ],
  [{ required: RACK, preferred: RACK }, undefined],
  [{ sliceLevel: RACK, sliceSize: "many" }, undefined],
])("a Job that asks for %j has the request %j", (asked, request) => {
  expect(podSetsOf(job(asked))[0].topologyRequest).toEqual(request);
});

test.each([
  [{ preferred: RACK }, "racks", { preferred: RACK, ...INDEX }],
  [{ preferred: RACK }, undefined, undefined],
  [IN_RACK, undefined, { required: RACK, ...INDEX }],
])("a worker's Kueue is offered %j, on a flavor with the Topology %s, as %j", (asked, topologyName, request) => {
  const workload = { status: { admission: { podSetAssignments: [{ name: "main", flavors: { cpu: "f" } }] } } };
  const [offered] = podSetsToOffer(podSetsOf(job(asked)), workload, new Map([["f", { spec: { topologyName } }]]));
  expect(offered.topologyRequest).toEqual(request);
});

describe("ranks of other kinds", () => {
  const template = { metadata: { annotations: asking(IN_RACK) }, spec: { containers: [] } };
  const of = (kind, spec) => ({ kind: kindNamed(kind), object: { metadata: {}, spec } });
  const mpi = (more) =>
    of("MPIJob.kubeflow.org", { mpiReplicaSpecs: { Launcher: { template }, Worker: { template } }, ...more });

  test.each([
    [
      of("JobSet.jobset.x-k8s.io", { replicatedJobs: [{ name: "a", replicas: 3, template: { spec: { template } } }] }),
      { ...INDEX, subGroupIndexLabel: "jobset.sigs.k8s.io/job-index", subGroupCount: 3 },
    ],
    [mpi(), { podIndexLabel: "training.kubeflow.org/replica-index" }],
    [of("RayJob.ray.io", { rayClusterSpec: { headGroupSpec: { template } } }), {}],
  ])("are named in the request (%#)", (made, fields) => {
    expect(podSetsOf(made)[0].topologyRequest).toEqual({ required: RACK, ...fields });
  });

  test.each([
    [false, [0, 0]],
    [true, [0, 1]],
  ])("with runLauncherAsWorker: %s start at %j", (runLauncherAsWorker, firsts) => {
    const { kind, object } = mpi({ runLauncherAsWorker });
    expect(kind.podGroups(object).map(({ ranks }) => ranks.firstIndex)).toEqual(firsts);
  });
});

describe("a job's Workload", () => {
  const made = newWorkloadFor(job(IN_RACK), 0);
  const withRequest = (topologyRequest) => ({
    ...made,
    spec: { ...made.spec, podSets: [{ ...made.spec.podSets[0], topologyRequest }] },
  });
  const dispatched = (asked) => job(asked, {}, { managedBy: KUEUE.multiKueue });
  const clusters = { nominatedClusterNames: ["a"] };
  const offered = reserved(
    inStepWith(dispatched(IN_RACK), made),
    { id: "1", admission: admission(), checks: ["mk"], clusters },
    0,
  );

  test.each([
    ["stays if an earlier release made it", job(IN_RACK), withRequest(undefined), "none"],
    ["stays if Kueue made it", job(IN_RACK), withRequest({ required: RACK, podIndexLabel: "other" }), "none"],
    ["follows an edit while it waits", job({ preferred: RACK }), made, "update"],
    ["follows a removal", job({}), made, "update"],
    ["is made anew after an edit before the start", dispatched({ preferred: RACK }), offered, "discard"],
    ["goes on once it has started", dispatched({ preferred: RACK }), claimed(offered, "a", "mk", 0), "handToDispatch"],
    [
      "goes on with annotations that a new job may not have",
      dispatched({ sliceSize: "x" }),
      claimed(offered, "a", "mk", 0),
      "handToDispatch",
    ],
  ])("%s", (_, current, workload, kind) => {
    expect(nextJobStep(current, workload).kind).toBe(kind);
  });

  test("takes the edited request", () => {
    expect(inStepWith(job({ preferred: RACK }), made).spec.podSets[0].topologyRequest).toEqual({
      preferred: RACK,
      ...INDEX,
    });
  });

  test("wakes dispatch when a node is replaced or recovers, and forgets failed nodes with its quota", () => {
    const read = withStatus(admit(made, onHosts("aabb")), { unhealthyNodes: [{ name: "a" }] });
    const woken = (status) => eventsForRunner({ read, next: withStatus(read, status) }).map(({ type }) => type);
    expect(woken({ admission: admission(onHosts("ccbb")) })).toEqual(["DispatchDue"]);
    expect(woken({ unhealthyNodes: undefined })).toEqual(["DispatchDue"]);
    expect(woken({ reclaimablePods: [] })).toEqual([]);
    expect(
      released(evicted(read, { reason: "NodeFailures", message: "" }, 0), 0).status.unhealthyNodes,
    ).toBeUndefined();
  });
});

describe("a pinned template", () => {
  const start = (submitted, assignment, pinning) => {
    const workload = admit(newWorkloadFor(submitted, 0), assignment);
    return { workload, object: asAdmitted(submitted, workload, new Map(), {}, pinning) };
  };
  const own = { name: "example.com/own" };

  test.each([
    [IN_RACK, IN_RACK],
    [{}, { unconstrained: "true" }],
  ])("that asks for %j has Kueue's marks until the job is stopped", (asked, shown) => {
    const submitted = job(asked, { schedulingGates: [own] });
    const { workload, object } = start(submitted, onHosts("aabb"));
    const { metadata, spec } = object.spec.template;
    expect(spec.schedulingGates).toEqual([own, GATE]);
    expect(metadata.labels[KUEUE.podSet]).toBe("main");
    expect(metadata.annotations).toEqual({ ...asking(shown), [KUEUE.workload]: workload.metadata.name });
    expect(asAdmitted({ ...submitted, object }, workload, new Map())).toEqual(object);
    expect(asSubmitted({ ...submitted, object }, workload)).toEqual(submitted.object);
  });

  test("loses a gate that was left on it, when no assignment would take it off", () => {
    const { object } = start(job(IN_RACK), onHosts("aabb"));
    expect(start({ kind: batchJob, object }, undefined).object.spec.template.spec.schedulingGates).toBeUndefined();
  });

  const among = (key, ...values) => ({ key, operator: "In", values });
  const affinityOf = (terms) => ({
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })),
      },
    },
  });
  const inRacks = {
    levels: ["block", RACK],
    domains: ["b1 r1", "b1 r2", "b2 r3"].map((path) => ({ values: path.split(" "), count: 1 })),
  };

  test.each([
    [onHosts("aabb"), undefined, [[among(HOSTNAME, "a", "b")]]],
    [
      onHosts("aaaa"),
      [[among("gpu", "x")], [among("gpu", "y")]],
      ["x", "y"].map((gpu) => [among("gpu", gpu), among(HOSTNAME, "a")]),
    ],
    [
      inRacks,
      undefined,
      [
        [among("block", "b1"), among(RACK, "r1", "r2")],
        [among("block", "b2"), among(RACK, "r3")],
      ],
    ],
  ])("has an affinity in place of the gate where pods cannot be patched (%#)", (assignment, terms, wanted) => {
    const { spec } = start(job(IN_RACK, { affinity: terms && affinityOf(terms) }), assignment, "Affinity").object.spec
      .template;
    expect(spec.schedulingGates).toBeUndefined();
    expect(spec.affinity).toEqual(affinityOf(wanted));
  });
});
