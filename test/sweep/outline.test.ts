import { expect, test } from "vitest";
import { workloadOutlines } from "../../lib/model/api/outline.ts";
import { sizeProblems } from "../../lib/scheduling/reports/setup-problems.ts";

test("an outline has all that decisions depend on, and nothing of what the containers run", () => {
  const kept = { name: "main", image: "train", resources: { requests: { cpu: "1" } }, restartPolicy: "Always" };
  const whole = { ...kept, env: [{ name: "A", value: "1" }], command: ["python"], args: ["train.py"] };
  const workloadOf = (container, annotations = {}) => {
    // Only a container's fields go, whatever else has their names.
    const pod = { containers: [container], initContainers: [container], nodeSelector: { env: "test" } };
    const template = { metadata: { labels: { env: "test" } }, spec: pod };
    return {
      metadata: { name: "a", uid: "1", resourceVersion: "2", annotations: { command: "kept", ...annotations } },
      spec: { active: true, podSets: [{ name: "main", count: 1, template }] },
    };
  };
  const applied = { "kubectl.kubernetes.io/last-applied-configuration": "{}" };
  expect(workloadOutlines.schema.parse(workloadOf(whole, applied))).toStrictEqual(workloadOf(kept));
});

test("doctor warns of more unfinished jobs than Berth has been measured with", () => {
  expect(sizeProblems(10_000)).toEqual([]);
  expect(sizeProblems(10_001)).toMatchObject([{ message: expect.stringMatching(/^10,001 jobs .* Beyond 10,000,/) }]);
});
