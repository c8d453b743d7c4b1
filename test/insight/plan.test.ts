import { describe, expect, test } from "vitest";
import { KUEUE } from "../../lib/model/api/names.ts";
import { aFolder, berth } from "../local/berth.ts";
import { aJob, aQueue, BASICS, example, onDisk, planOf, planWith, together } from "./planning.ts";

const URGENT = { label: "kueue.x-k8s.io/priority-class: urgent" };
const PREEMPTS = "preemption: { withinClusterQueue: LowerPriority }";
const RECLAIMS = "cohortName: all\n  preemption: { reclaimWithinCohort: Any }";

test.each([
  {
    title: "the jobs of one file arrive together",
    files: [aQueue("main", 4, PREEMPTS), together(aJob("low", 3), aJob("high", 3, URGENT))],
    outcomes: { high: "Starts", low: "Waits" },
  },
  {
    title: "a later file's job preempts",
    files: [aQueue("main", 4, PREEMPTS), aJob("low", 3), aJob("high", 3, URGENT)],
    outcomes: { high: "Starts", low: "Preempted" },
  },
  {
    title: "a queue takes back what it lent",
    files: [aQueue("main", 2, RECLAIMS), aQueue("b", 2, RECLAIMS), aJob("borrower", 4), aJob("own", 2, { queue: "b" })],
    outcomes: { own: "Starts", borrower: "Preempted" },
  },
  {
    title: "a strict queue holds a job that would fit",
    files: [aQueue("main", 4, "queueingStrategy: StrictFIFO"), aJob("a", 3), aJob("b", 3), aJob("c", 1)],
    outcomes: { a: "Starts", b: "Waits", c: "Waits" },
  },
  {
    title: "a missing or stopped queue blocks",
    files: [aQueue("main", 4, "stopPolicy: Hold"), aJob("held", 1), aJob("lost", 1, { queue: "mian" })],
    outcomes: { held: "Blocked", lost: "Blocked" },
  },
  {
    title: "each generated name is a job of its own",
    files: [aQueue("main", 4), ...Array(2).fill(aJob("run-", 3).replace("name: run-", "generateName: run-"))],
    outcomes: { "run-1": "Starts", "run-2": "Waits" },
  },
])("$title", async ({ files, outcomes }) => {
  expect(await planOf(BASICS, ...files)).toEqual(expect.objectContaining({ mistakes: [], outcomes }));
});

const aNode = (cluster, labels, allocatable) => ({
  name: `${cluster}.json`,
  cluster,
  text: JSON.stringify({ apiVersion: "v1", kind: "Node", metadata: { name: "n", labels }, status: { allocatable } }),
});

test("a job goes to the worker whose nodes can take it", async () => {
  const room = { cpu: "4", memory: "16Gi", pods: "10" };
  const { jobs, notes } = await planOf(
    ...["queues.yaml", "jobs/2-train-model.yaml", "jobs/3-nightly-report.yaml"].map(example),
    aNode("worker-1", {}, room),
    aNode("worker-2", { "nvidia.com/gpu.product": "A100" }, { ...room, "nvidia.com/gpu": "2" }),
  );
  expect(jobs).toMatchObject([
    { name: "train-model", outcome: "Starts", cluster: "worker-2", flavors: ["a100", "general"] },
    { name: "nightly-report", outcome: "Waits", reason: expect.stringContaining("cpu") },
  ]);
  expect(notes).toEqual([]);
});

test("Volcano Queues are projected and checked", async () => {
  const [queues, job] = ["volcano/queues.yaml", "volcano/job.yaml"].map(example);
  expect((await planOf(queues, job)).jobs).toMatchObject([{ outcome: "Starts", clusterQueue: "volcano-vision" }]);
  const { mistakes } = await planOf(queues, job.replace("queue-name: vision", "queue-name: research"));
  expect(mistakes).toEqual([expect.stringMatching(/^2\.yaml:1: Job train-: .*research/)]);
});

function planning(args, input, variables = {}) {
  const { child, ended } = berth(["plan", ...args], { KUBECONFIG: `${aFolder()}/absent`, ...variables });
  child.stdin.end(input);
  return ended;
}

test("the command reads standard input after a file, and needs no cluster", async () => {
  const { code, stdout } = await planning(["-f", "examples/queues.yaml", "-f", "-"], aJob("big", 9));
  expect(stdout).toMatch(/default\/big +Job +Waits +research +0 +1 /);
  expect(stdout).toContain("default/big: It asks for 9 cpu");
  expect(code).toBe(0);
});

describe("fair sharing", () => {
  // Queue a has borrowed all that the cohort has, and queue b can only borrow too.
  const early = together(
    BASICS,
    ...Object.entries({ lender: 4, a: 0, b: 0 }).map(([name, cpu]) => aQueue(name, cpu, RECLAIMS)),
    ...["a1", "a2"].map((name) => aJob(name, 2, { queue: "a" })),
  );
  const late = aJob("late", 2, { queue: "b" });
  const configured = (fairSharing) =>
    JSON.stringify({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: KUEUE.configMap },
      data: { [KUEUE.configKey]: JSON.stringify({ fairSharing }) },
    });

  test.each([
    { title: "is off by default", outcome: "Waits" },
    { title: "is turned on by the parameter", params: { fairSharing: "true" }, outcome: "Starts" },
    { title: "is turned on by the Configuration", says: { enable: true }, outcome: "Starts" },
    {
      title: "is turned on by a Configuration that only names strategies",
      says: { preemptionStrategies: ["LessThanOrEqualToFinalShare"] },
      outcome: "Starts",
    },
    {
      title: "is turned off by the Configuration, whatever the parameter says",
      params: { fairSharing: "true" },
      says: { enable: false },
      outcome: "Waits",
    },
  ])("$title", async ({ params = {}, says, outcome }) => {
    expect((await planWith(params, configured(says), early, late)).outcomes.late).toBe(outcome);
  });

  test("is turned on by --fair-sharing", async () => {
    const [{ name: path }] = await onDisk(early);
    const { stdout } = await planning(["--fair-sharing", "-f", path, "-"], late);
    expect(stdout).toMatch(/default\/late +Job +Starts /);
    expect(stdout).toMatch(/default\/a\d +Job +Preempted /);
  });
});

test("a mistake gives exit code 1 and no plan, and the file's text stays text", async () => {
  const { code, stdout, stderr } = await planning(["-f", "-"], aJob("a", 1).replace("image", '"\\e[2Jimage"'));
  expect(stderr).toMatch(/^\(standard input\):14: Job a: .*\\u001b\[2Jimage/);
  expect(stderr).not.toContain("\u001b");
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
});

test("BERTH_CONFIG brings in a deployment's plugins and job kinds", async () => {
  const simulation = aJob("stars", 1)
    .replace("batch/v1\nkind: Job", "example.com/v1\nkind: Simulation")
    .replace("  template:", "  template:\n    metadata: { annotations: { example.com/dataset: stars } }");
  const args = ["-o", "json", "-f", "examples/queues.yaml", "-"];
  const { stdout, stderr } = await planning(args, simulation, { BERTH_CONFIG: "examples/plugin/berth.config.ts" });
  expect(stderr).toBe("");
  expect(JSON.parse(stdout).jobs).toMatchObject([
    { kind: "Simulation", outcome: "Waits", reason: expect.stringContaining("has no copy of stars") },
  ]);
  expect(await planning(args, "", { BERTH_CONFIG: "absent.ts" })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Cannot load absent.ts"),
  });
});
