import * as z from "zod";
import { pods } from "../../model/api/core.ts";
import type { Resource } from "../../model/api/meta.ts";
import { objectMeta } from "../../model/api/meta.ts";
import type { ContainerState, PodState } from "./protocol.ts";

const MAX_MESSAGE = 500;
const DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container";

export const shortMessage = z
  .string()
  .transform((text) => text.slice(0, MAX_MESSAGE))
  .optional();

const cause = z.object({ reason: z.string().optional(), message: shortMessage });
const terminated = cause.extend({ exitCode: z.int().optional() }).optional();
const containers = z.array(z.object({ name: z.string() })).default([]);
const containerStatuses = z
  .array(
    z.object({
      name: z.string(),
      restartCount: z.int().default(0),
      state: z.object({ waiting: cause.optional(), running: z.object({}).optional(), terminated }).default({}),
      lastState: z.object({ terminated }).default({}),
    }),
  )
  .default([]);

// It names every field that it keeps, so that a pod's environment and arguments are dropped as they are read.
const observedPod = z.object({
  metadata: objectMeta,
  spec: z.object({ nodeName: z.string().optional(), containers, initContainers: containers }),
  status: cause
    .extend({
      phase: z.string().default("Pending"),
      conditions: z.array(cause.extend({ type: z.string(), status: z.string() })).default([]),
      containerStatuses,
      initContainerStatuses: containerStatuses,
    })
    .prefault({}),
});
export type ObservedPod = z.infer<typeof observedPod>;
export const observedPods: Resource<ObservedPod> = { ...pods, schema: observedPod };

function containerStateOf({ status }: ObservedPod, name: string, init: boolean): ContainerState {
  const found = (init ? status.initContainerStatuses : status.containerStatuses).find((each) => each.name === name);
  const { waiting, running, terminated } = found?.state ?? {};
  const state = (terminated && "Terminated") ?? (running && "Running") ?? "Waiting";
  const lastReason = found?.lastState.terminated?.reason;
  return { name, init, state, ...(terminated ?? waiting), restarts: found?.restartCount ?? 0, lastReason };
}

export function stateOf(pod: ObservedPod): PodState {
  const { metadata, spec, status } = pod;
  const unscheduled = status.conditions.find((each) => each.type === "PodScheduled" && each.status === "False");
  const { reason, message } = unscheduled ?? status;
  const preferred = spec.containers.find(({ name }) => name === metadata.annotations?.[DEFAULT_CONTAINER]);
  return {
    name: metadata.name,
    createdAt: metadata.creationTimestamp ?? "",
    phase: status.phase,
    node: spec.nodeName,
    reason,
    message,
    defaultContainer: (preferred ?? spec.containers[0])?.name ?? "",
    containers: [
      ...spec.initContainers.map(({ name }) => containerStateOf(pod, name, true)),
      ...spec.containers.map(({ name }) => containerStateOf(pod, name, false)),
    ],
  };
}

export const isInTrouble = ({ phase, containers }: PodState): boolean =>
  (phase !== "Running" && phase !== "Succeeded") || containers.some(({ restarts }) => restarts > 0);
