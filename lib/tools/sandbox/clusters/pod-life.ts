import * as z from "zod";
import { pods } from "../../../model/api/core.ts";
import type { Resource } from "../../../model/api/meta.ts";
import { objectMeta, toTimestamp } from "../../../model/api/meta.ts";
import { describeProblems } from "../../../model/api/problems.ts";

const SECONDS = "berth.dev/sandbox-seconds";
const EXIT_CODE = "berth.dev/sandbox-exit-code";
const TERMINATED_EXIT_CODE = 143;
const START_ERROR_EXIT_CODE = 128;

const digits = (pattern: RegExp, most: number, rule: string) =>
  z.string().regex(pattern, rule).transform(Number).pipe(z.number().max(most, rule));

const script = z.object({
  [SECONDS]: digits(/^\d+(\.\d+)?$/, 1_000_000, "must be a number of seconds up to 1000000").prefault("3"),
  [EXIT_CODE]: digits(/^\d+$/, 255, "must be a whole number from 0 to 255").prefault("0"),
});

const containers = z.array(z.object({ name: z.string(), image: z.string().default("") }));
const run = z.object({ startedAt: z.string(), finishedAt: z.string().optional(), exitCode: z.int().optional() });
const containerStatus = z.object({
  restartCount: z.int(),
  state: z.object({ running: run.optional(), terminated: run.optional() }),
});

const simulatedPod = z.object({
  metadata: objectMeta,
  spec: z.object({
    nodeName: z.string(),
    restartPolicy: z.string(),
    containers,
    initContainers: containers.optional(),
  }),
  status: z.object({
    phase: z.string(),
    startTime: z.string().optional(),
    conditions: z.array(z.looseObject({ type: z.string() })).default([]),
    containerStatuses: z.array(containerStatus).default([]),
  }),
});
export type SimulatedPod = z.infer<typeof simulatedPod>;
export const simulatedPods: Resource<SimulatedPod> = { ...pods, schema: simulatedPod };

export type PodStep =
  { kind: "report"; status: object } | { kind: "remove" } | { kind: "wait"; untilMs: number } | { kind: "rest" };

/** The containers' current or last run. They all start and end together. */
export function runOf({ status }: SimulatedPod): z.infer<typeof run> | undefined {
  const state = status.containerStatuses[0]?.state;
  return state?.running ?? state?.terminated;
}

const restartsOf = ({ status }: SimulatedPod): number => status.containerStatuses[0]?.restartCount ?? 0;

function report(pod: SimulatedPod, phase: string, state: object, restartCount: number, now: string): PodStep {
  const ready = phase === "Running";
  const own = Object.entries({ Initialized: true, ContainersReady: ready, Ready: ready }).map(([type, holds]) => ({
    type,
    status: holds ? "True" : "False",
    lastTransitionTime: now,
  }));
  const others = pod.status.conditions.filter(({ type }) => !own.some((each) => each.type === type));
  const initialised = { state: { terminated: { exitCode: 0, reason: "Completed" } }, ready: true, restartCount: 0 };
  const status = {
    phase,
    startTime: pod.status.startTime ?? now,
    conditions: [...others, ...own],
    initContainerStatuses: pod.spec.initContainers?.map((each) => ({ ...each, ...initialised })),
    containerStatuses: pod.spec.containers.map((each) => ({ ...each, state, ready, started: ready, restartCount })),
  };
  return { kind: "report", status };
}

/** What a kubelet would do next, if containers did nothing but take the time and exit with the code that is asked. */
export function nextPodStep(pod: SimulatedPod, nowMs: number): PodStep {
  const now = toTimestamp(nowMs);
  const { metadata, spec, status } = pod;
  const startedAt = runOf(pod)?.startedAt;
  const start = (restarts: number) => report(pod, "Running", { running: { startedAt: now } }, restarts, now);
  const end = (exitCode: number, message?: string) => {
    const reason = exitCode ? "Error" : "Completed";
    const terminated = { exitCode, reason, message, startedAt: startedAt ?? now, finishedAt: now };
    return report(pod, exitCode ? "Failed" : "Succeeded", { terminated }, restartsOf(pod), now);
  };

  if (status.phase === "Succeeded" || status.phase === "Failed") {
    return { kind: metadata.deletionGracePeriodSeconds ? "remove" : "rest" };
  }
  if (metadata.deletionTimestamp) return end(TERMINATED_EXIT_CODE);
  const asked = script.safeParse(metadata.annotations ?? {});
  if (!asked.success) return end(START_ERROR_EXIT_CODE, describeProblems(asked.error));
  if (!startedAt) return start(0);
  if (spec.restartPolicy === "Always") return { kind: "rest" };
  const { [SECONDS]: seconds, [EXIT_CODE]: exitCode } = asked.data;
  const restarts = exitCode !== 0 && spec.restartPolicy === "OnFailure";
  // The pause keeps a container that fails at once from restarting in a tight loop.
  const untilMs = Date.parse(startedAt) + Math.max(seconds, restarts ? 1 : 0) * 1000;
  if (nowMs < untilMs) return { kind: "wait", untilMs };
  return restarts ? start(restartsOf(pod) + 1) : end(exitCode);
}
