import { expect, test } from "vitest";
import { DEFAULT_CONFIGURATION } from "../../lib/model/api/configuration.ts";
import { KUEUE, MARK } from "../../lib/model/api/names.ts";
import { formatAmounts } from "../../lib/model/api/quantity.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { withValueAt } from "../../lib/model/jobs/field-path.ts";
import { updatedAnswer } from "../../lib/model/workload/pod-answers.ts";
import { stored } from "../../lib/model/workload/stored-state.ts";
import { placementShape } from "../../lib/scheduling/placement/shape.ts";
import { answerOf } from "../../lib/scheduling/requests/real-pod.ts";
import { demandsOf } from "../../lib/scheduling/requests/requests.ts";
import { answerWithCopy, underchargeOf } from "../../lib/scheduling/requests/undercharge.ts";

const rules = DEFAULT_CONFIGURATION.resources;
const podWith = (requests, rest?) => ({ containers: [{ name: "main", resources: { requests } }], ...rest });
const made = (requests, rest?) => ({ kind: "made", spec: podWith(requests, rest) });
const UNKNOWN = { kind: "unknown" };
const REFUSED = { kind: "refused", why: "not here" };

const asking = (requests = { cpu: "100m" }) =>
  workloads.schema.parse({
    metadata: { name: "train", annotations: { [MARK.managedBy]: KUEUE.multiKueue } },
    spec: { podSets: [{ count: 2, template: { spec: podWith(requests) } }] },
  });

const answered = (runs, workload = asking()) =>
  stored.podAnswers.write(
    workload,
    new Map(Object.entries(runs).map(([name, run]) => [name, answerOf(workload, [run])])),
  );

const demands = (workload, limit?) =>
  demandsOf(workload, {
    limitRanges: limit ? [{ spec: { limits: [{ type: "Container", ...limit }] } }] : [],
    runtimeClasses: new Map(),
    rules,
  });

const DEFAULTS_MEMORY = { defaultRequest: { memory: "1Gi" } };

test.each([
  {
    title: "the most of each resource",
    runs: { a: made({ cpu: 2, memory: "1Gi" }), b: made({ cpu: 1, memory: "2Gi" }) },
    charged: { cpu: "2", memory: "2Gi" },
  },
  {
    title: "less than the template, if every worker lowers it",
    runs: { a: made({ cpu: "50m" }), b: REFUSED },
    charged: { cpu: "50m" },
  },
  {
    title: "the template, while a worker is unknown",
    runs: { a: made({ cpu: "50m" }), b: UNKNOWN },
    charged: { cpu: "100m" },
  },
  {
    title: "nothing for the manager's LimitRange",
    runs: { a: made({ cpu: "100m" }) },
    limit: DEFAULTS_MEMORY,
    charged: { cpu: "100m" },
  },
  {
    title: "the manager's defaults for an unknown worker",
    runs: { a: made({ cpu: "100m" }), b: UNKNOWN },
    limit: DEFAULTS_MEMORY,
    charged: { cpu: "100m", memory: "1Gi" },
  },
  {
    title: "a pod that only the manager would refuse",
    runs: { a: made({ cpu: "100m" }), b: UNKNOWN },
    limit: { max: { cpu: "10m" } },
    charged: { cpu: "100m" },
  },
])("quota is charged $title", ({ runs, limit, charged }) => {
  const { podSets, problem } = demands(answered(runs), limit);
  expect([problem, formatAmounts(podSets[0].charged)]).toEqual([undefined, charged]);
});

test("flavors see where any worker's pod may go, and each worker its own pod", () => {
  const gpu = { key: "gpu", operator: "Exists" };
  const givenToAll = { key: "node.kubernetes.io/not-ready", operator: "Exists", tolerationSeconds: 300 };
  const a = made({ cpu: 1 }, { tolerations: [gpu, givenToAll], nodeSelector: { os: "linux", pool: "a" } });
  const b = made({ cpu: "100m" }, { nodeSelector: { os: "linux" }, schedulerName: "sharing" });
  const workload = answered({ a, twin: a, b });
  const [demand] = demands(workload).podSets;
  expect([demand.nodeSelector, demand.tolerations]).toEqual([{ os: "linux" }, [gpu]]);
  expect(demand.byCluster.get("twin")).toBe(demand.byCluster.get("a"));
  expect(demand.byCluster.get("b")).toMatchObject({ requested: { cpu: 100n }, tolerations: [], hasOwnScheduler: true });
  const swapped = answered({ a: b, twin: a, b: a });
  expect(placementShape(swapped, demands(swapped).podSets)).not.toBe(placementShape(workload, [demand]));
});

test.each([
  [
    "the template has changed",
    ["spec", "podSets", 0, "template", "spec"],
    podWith({ cpu: "100m" }, { runtimeClassName: "other" }),
  ],
  ["the job runs on the manager", ["metadata", "annotations", MARK.managedBy], ""],
  ["they cannot be read", ["metadata", "annotations", MARK.pods], "{"],
])("answers do not count once %s", (_, path, value) => {
  const workload = withValueAt(answered({ a: made({ cpu: "1m" }) }), path, value);
  expect(demands(workload).podSets[0].charged).toEqual({ cpu: 100n });
});

test("twenty workers that agree take one entry, in whatever order they answered", () => {
  const runs = Array.from({ length: 20 }, (_, at) => [`worker-${at}`, made({ cpu: 1 })]);
  const [text, reversed] = [runs, runs.toReversed()].map(
    (each) => answered(Object.fromEntries(each)).metadata.annotations[MARK.pods],
  );
  expect(text).toBe(reversed);
  expect(text.length).toBeLessThan(350);
});

test.each([
  [
    "a pod outlasts silence",
    { pods: [{ requests: { cpu: "1" } }] },
    { pods: [null] },
    { pods: [{ requests: { cpu: "1" } }] },
  ],
  ["a refusal does not", { refusal: "no" }, { pods: [null] }, { pods: [null] }],
  [
    "a copy's size outlasts a fresh answer",
    { pods: [{ atLeast: { cpu: "2" } }] },
    { pods: [{}] },
    { pods: [{ atLeast: { cpu: "2" } }] },
  ],
])("%s", (_, earlier, fresh, kept) => {
  expect(updatedAnswer(earlier, fresh)).toEqual(kept);
});

const holding = (workload, resourceUsage) => ({
  ...workload,
  status: { admission: { podSetAssignments: [{ name: "main", count: 2, resourceUsage }] } },
});

test.each([
  { run: made({ cpu: "100m" }), covered: ["cpu"], short: undefined },
  { run: UNKNOWN, covered: ["cpu"], short: undefined },
  { run: made({ cpu: "101m" }), covered: ["cpu"], short: "cpu" },
  { run: made({ cpu: "100m", memory: "1Gi" }), covered: ["cpu"], short: undefined },
  { run: made({ cpu: "100m", memory: "1Gi" }), covered: ["cpu", "memory"], short: "memory" },
  { run: made({ cpu: "100m", "nvidia.com/gpu": 1 }), covered: ["cpu"], short: "nvidia.com/gpu" },
])("200m for two pods is short of $short, in a queue that covers $covered", ({ run, covered, short }) => {
  expect(underchargeOf(holding(asking(), { cpu: "200m" }), [run], rules, covered)?.resource).toBe(short);
});

test.each([UNKNOWN, REFUSED, made({ cpu: "100m" }), made({ cpu: 3 })])(
  "the charge covers a copy's pod once it is recorded",
  (submitted) => {
    const copied = made({ cpu: 3 }, { nodeSelector: { flavor: "big" } });
    const answer = answerWithCopy(asking(), undefined, [submitted], [copied]);
    const [demand] = demands(stored.podAnswers.write(asking(), new Map([["a", answer]]))).podSets;
    expect([demand.charged, demand.nodeSelector]).toEqual([{ cpu: 3000n }, {}]);
  },
);
