import { expect, test } from "vitest";
import { encodeTopologyAssignment } from "../../lib/model/topology/assignment.ts";
import { TOPOLOGY_ANNOTATION } from "../../lib/model/topology/request.ts";
import { GPU, HOSTNAME, observeRoom, RACK } from "./room-observer.ts";

const containers = [{ resources: { requests: { [GPU]: "2" } } }];
const template = { metadata: { annotations: { [TOPOLOGY_ANNOTATION.required]: RACK } }, spec: { containers } };

/** A gang of two pods of two GPUs holds these places, or has been released. */
const holding = (name, places?) => (room) => {
  const domains = Object.entries(places ?? {}).map(([node, count]) => ({ values: [node], count }));
  const topologyAssignment = encodeTopologyAssignment({ levels: [HOSTNAME], domains });
  const workload = {
    metadata: { uid: name, ownerReferences: [{ name }] },
    spec: { podSets: [{ count: 2, template }] },
    status: { admission: { podSetAssignments: [{ topologyAssignment }] } },
  };
  room.onWorkload(workload, places && "first");
};
const pod =
  (uid, node, schedulingGates = []) =>
  (room) =>
    room.onPod(
      "a",
      "copy",
      { metadata: { uid }, spec: { containers, schedulingGates, nodeSelector: { [HOSTNAME]: node } } },
      true,
    );
const spread = holding("a", { "r1.0": 1, "r1.1": 1 });

test.each([
  ["room that is handed on", [holding("a", { "r1.0": 2 }), holding("a"), holding("b", { "r1.0": 2 })], []],
  ["room that is given twice", [spread, holding("b", { "r1.0": 2 })], ["6 of r1.0's 4 GPUs were given out"]],
  [
    "a required rack that is split",
    [holding("a", { "r1.0": 1, "r2.0": 1 })],
    ["a had places that split 2 pods over racks"],
  ],
  ["too few places", [holding("a", {})], ["a held quota with places for 0 of 2 pods"]],
  [
    "a pod that is seen before its replaced place",
    [spread, pod(1, "r1.2"), holding("a", { "r1.0": 1, "r1.2": 1 }), holding("a")],
    [],
  ],
  ["a gated pod", [spread, pod(1, undefined, [{}]), holding("a")], []],
  [
    "an unpinned pod",
    [spread, pod(1, undefined), holding("a")],
    ["a had 1 pods pinned to no node, and 0 places there"],
  ],
  [
    "two pods in one place",
    [spread, pod(1, "r1.0"), pod(2, "r1.0"), holding("a")],
    ["a had 2 pods pinned to r1.0, and 1 places there"],
  ],
])("the observer judges %s", (_, steps, violations) => {
  const found = { doubleBookings: new Set(), misplacedPods: new Set() };
  const room = observeRoom(found);
  for (const step of steps) {
    step(room);
    room.checkRoom();
    room.checkPods("a", () => "first");
  }
  expect([...found.doubleBookings, ...found.misplacedPods]).toEqual(violations);
});
