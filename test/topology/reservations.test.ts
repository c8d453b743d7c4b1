import { expect, test } from "vitest";
import { intentToReserve } from "../../lib/controllers/admit/intents.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { resourceFlavors } from "../../lib/model/api/kueue.ts";
import { MANAGER } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { topologyAssignmentOf } from "../../lib/model/topology/assignment.ts";
import { phaseOf } from "../../lib/model/workload/phase.ts";
import { withStatus } from "../../lib/model/workload/stored-state.ts";
import { planAdmission } from "../../lib/scheduling/admission/plan.ts";
import { aQueue } from "../admission/builders.ts";
import { aCatalog, aWorkload, oneQueue } from "../dashboard/in-memory.ts";
import { GPU } from "../placement/builders.ts";
import { gpuQuota, hostsOf, LEVEL, LEVELS, racks, slicesFor } from "./racks.ts";

const DEFINITIONS = {
  ...oneQueue().definitions,
  topologies: [{ metadata: { name: "net" }, spec: { levels: LEVELS.map((nodeLabel) => ({ nodeLabel })) } }],
  flavors: [resourceFlavors.schema.parse({ metadata: { name: "gpu" }, spec: { topologyName: "net" } })],
  clusterQueues: [aQueue("research", { namespaceSelector: {}, flavors: { gpu: gpuQuota(999) } })],
  nodeSlices: slicesFor(MANAGER, racks({ "a/1": [8, 8], "a/2": [8, 8, 8] })),
};

/** Two pods of 8 GPUs, in one rack. */
function aGang(name, count = 2) {
  const template = { spec: { containers: [{ resources: { requests: { [GPU]: 8 } } }] } };
  const podSets = [{ count, template, topologyRequest: { required: LEVEL.rack } }];
  return workloads.schema.parse({ ...aWorkload(name), spec: { queueName: "main", podSets } });
}

const plan = (all, unsettled = [], definitions = {}) =>
  planAdmission({
    catalog: aCatalog({ ...DEFINITIONS, ...definitions }),
    workloads: all,
    unsettled: new Map(
      unsettled.map(intentToReserve).map(({ uid, admission, cluster }) => [uid, { ...admission, cluster }]),
    ),
    isStuck: () => false,
    nowMs: 0,
  });

const hosts = ({ status }) => hostsOf({ topology: topologyAssignmentOf(status.admission.podSetAssignments[0]) });
const reservedIn = (...given) => plan(...given).reservations.map(({ next }) => next);
const failing = (workload, name) => withStatus(workload, { unhealthyNodes: [{ name }] });

const [FIRST, SECOND] = reservedIn([aGang("first"), aGang("second"), aGang("third")]);

test("the places are written with the quota", () => {
  expect([FIRST, SECOND].map(hosts)).toEqual([
    ["a-1-0", "a-1-1"],
    ["a-2-0", "a-2-1"],
  ]);
});

test("a reservation that may still land keeps its room, on its own cluster", () => {
  const waiting = [aGang("first"), aGang("late")];
  const onWorker = withStatus(FIRST, { nominatedClusterNames: ["east"] });
  expect(reservedIn(waiting, [FIRST]).map(hosts)).toEqual([["a-2-0", "a-2-1"]]);
  expect(reservedIn(waiting, [onWorker]).map(hosts)).toEqual([["a-1-0", "a-1-1"]]);
});

test("a failed node's pod gets the last room before a job that waits, by a write with an intent", () => {
  const [repaired, ...others] = reservedIn([FIRST, failing(SECOND, "a-2-0"), aGang("small", 1)]);
  expect([hosts(repaired), repaired.status.unhealthyNodes, others]).toEqual([["a-2-2", "a-2-1"], undefined, []]);
  expect(phaseOf(repaired).reservation.id).toBe(phaseOf(SECOND).reservation.id);
  expect(reservedIn([FIRST, failing(SECOND, "a-2-0"), aGang("small", 1)], [repaired])).toEqual([]);
});

test("a gang is requeued if its rack has no room for a failed node's pod", () => {
  const [{ next }] = plan([failing(FIRST, "a-1-0")]).changes;
  expect(conditionOf(next, "Requeued")).toMatchObject({ status: "True", reason: "NodeFailures" });
});

test("a queue whose flavor names a missing Topology admits nothing, and says so", () => {
  const { reservations, state } = plan([aGang("first")], [], { topologies: [] });
  expect(reservations).toEqual([]);
  expect(state.inadmissible[0].message).toContain("Topology net, which ResourceFlavor gpu names, does not exist");
});
