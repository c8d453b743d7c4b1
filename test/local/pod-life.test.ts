import { expect, test } from "vitest";
import { nextPodStep, simulatedPods } from "../../lib/tools/sandbox/clusters/pod-life.ts";

const START = "2030-01-01T00:00:00Z";
const START_MS = Date.parse(START);

function aPod({ phase = "Running", seconds, exitCode, restartPolicy = "Never", metadata }) {
  const asked = Object.entries({ seconds, "exit-code": exitCode }).filter(([, value]) => value);
  const annotations = Object.fromEntries(asked.map(([key, value]) => [`berth.dev/sandbox-${key}`, value]));
  const containerStatuses = phase === "Pending" ? [] : [{ restartCount: 0, state: { running: { startedAt: START } } }];
  return simulatedPods.schema.parse({
    metadata: { annotations, ...metadata },
    spec: { nodeName: "a", restartPolicy, containers: [{ name: "main" }] },
    status: { phase, containerStatuses },
  });
}

const reports = (phase, container) => ({ kind: "report", status: { phase, containerStatuses: [container] } });
const ends = (phase, terminated) => reports(phase, { ready: false, state: { terminated } });
const deleted = { deletionTimestamp: START, deletionGracePeriodSeconds: 30 };

test.each([
  { title: "a bound pod starts", phase: "Pending", step: reports("Running", { ready: true }) },
  { title: "it runs for 3 s", afterMs: 2999, step: { kind: "wait", untilMs: START_MS + 3000 } },
  { title: "then it succeeds", afterMs: 3000, step: ends("Succeeded", { exitCode: 0 }) },
  { title: "an annotation sets the time", seconds: "7.5", step: { kind: "wait", untilMs: START_MS + 7500 } },
  { title: "and one the exit code", seconds: "0", exitCode: "7", step: ends("Failed", { exitCode: 7 }) },
  {
    title: "OnFailure restarts it in place",
    exitCode: "1",
    restartPolicy: "OnFailure",
    afterMs: 3000,
    step: reports("Running", { restartCount: 1 }),
  },
  { title: "a server never ends", restartPolicy: "Always", afterMs: 9000, step: { kind: "rest" } },
  { title: "a deleted pod ends", metadata: deleted, step: ends("Failed", { exitCode: 143 }) },
  { title: "and is then removed", phase: "Failed", metadata: deleted, step: { kind: "remove" } },
  { title: "an ended pod stays", phase: "Succeeded", step: { kind: "rest" } },
  {
    title: "a wrong annotation fails it, and says so",
    phase: "Pending",
    exitCode: "256",
    step: ends("Failed", { message: "berth.dev/sandbox-exit-code: must be a whole number from 0 to 255" }),
  },
])("$title", ({ afterMs = 0, step, ...pod }) => {
  expect(nextPodStep(aPod(pod), START_MS + afterMs)).toMatchObject(step);
});
