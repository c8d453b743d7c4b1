import { expect, test } from "vitest";
import { KUEUE } from "../../lib/model/api/names.ts";
import { HOSTNAME } from "../../lib/model/topology/request.ts";
import { planOf } from "../insight/planning.ts";
import { aJob, quotaIn } from "../support/objects.ts";
import { asking, RACK } from "./objects.ts";

// `berth plan` puts each job before the job webhook's own code.

const kueue = (kind, name, spec) => ({ apiVersion: "kueue.x-k8s.io/v1beta2", kind, metadata: { name }, spec });
const flavor = (name, topologyName) => kueue("ResourceFlavor", name, { topologyName, nodeLabels: { pool: name } });
const DEFINITIONS = [
  kueue("Topology", "racks", { levels: [RACK, HOSTNAME].map((nodeLabel) => ({ nodeLabel })) }),
  kueue("Topology", "rows", { levels: [{ nodeLabel: "row" }] }),
  ...[flavor("racked", "racks"), flavor("rowed", "rows"), flavor("plain"), flavor("early", "later")],
];

function planned({ asked, flavors = ["racked"], annotations }) {
  const [group] = quotaIn("", { cpu: "8" });
  const resourceGroups = [{ ...group, flavors: flavors.map((name) => ({ ...group.flavors[0], name })) }];
  const job = aJob("default", "train", { pods: 4, podAnnotations: asking(asked), annotations });
  const objects = [
    ...DEFINITIONS,
    kueue("ClusterQueue", "team", { namespaceSelector: {}, resourceGroups }),
    kueue("LocalQueue", "main", { clusterQueue: "team" }),
    { apiVersion: "batch/v1", kind: "Job", ...job },
  ];
  return planOf(objects.map((each) => JSON.stringify(each)).join("\n---\n"));
}

const PARTIAL = { [KUEUE.minParallelism]: "2" };

test.each([
  { asked: { required: RACK, preferred: RACK }, says: "conflict. Keep one" },
  { asked: { sliceLevel: RACK, sliceSize: "3" }, says: "a slice size of 3 does not divide its 4 pods" },
  { asked: { sliceLevel: RACK }, says: "go together" },
  { asked: { required: RACK, group: "crew" }, says: "must be two pod sets" },
  { asked: { preferred: "shelf" }, says: `Topology racks has no level shelf, only ${RACK}, ${HOSTNAME}` },
  { asked: { required: "shelf" }, flavors: ["plain", "racked", "rowed"], says: "Topology rows has no level shelf" },
  { asked: { required: HOSTNAME, sliceLevel: RACK, sliceSize: "2" }, says: "wider than what holds it" },
  { asked: { required: RACK }, flavors: ["plain"], says: "no flavor of ClusterQueue team has a topologyName" },
  { asked: { sliceLevel: RACK, sliceSize: "2" }, annotations: PARTIAL, says: "part of a slice of 2" },
])("a new job is refused: $says", async ({ says, ...given }) => {
  expect((await planned(given)).mistakes).toEqual([expect.stringContaining(says)]);
});

test.each([
  { title: "one of its queue's Topologies has the level", asked: { required: "row" }, flavors: ["racked", "rowed"] },
  { title: "a flavor is still to be made", asked: { required: "shelf" }, flavors: ["racked", "later"] },
  { title: "a Topology is still to be made", asked: { required: "shelf" }, flavors: ["racked", "early"] },
  { title: "it may shrink and has no slices", asked: { required: RACK }, annotations: PARTIAL },
])("a new job is accepted if $title", async (given) => {
  expect(await planned(given)).toMatchObject({ mistakes: [], outcomes: { train: expect.any(String) } });
});

test("a preference in a queue without topology runs, with a warning", async () => {
  const { outcomes, warnings } = await planned({ asked: { preferred: RACK }, flavors: ["plain"] });
  expect(outcomes).toEqual({ train: "Starts" });
  expect(warnings).toContainEqual(expect.stringContaining("so its pods may run anywhere"));
});

test("slices that are wider than a preferred level wait, with a warning", async () => {
  const { mistakes, outcomes, warnings } = await planned({
    asked: { preferred: HOSTNAME, sliceLevel: RACK, sliceSize: "2" },
  });
  expect([mistakes, outcomes.train === "Starts"]).toEqual([[], false]);
  expect(warnings).toContainEqual(expect.stringContaining("It will wait, since no flavor"));
});
