import type { KubeObject, Resource } from "./meta.ts";
import { workloads } from "./workload.ts";

// Most of a large job is what its containers run, and no decision depends on that. Whoever holds thousands of objects
// at once reads their outlines. A list of containers from an outline must never be written back.

const CONTAINER_LISTS = new Set(["containers", "initContainers"]);
const NOT_IN_A_CONTAINER = new Set([
  "env",
  "envFrom",
  "command",
  "args",
  "volumeMounts",
  "lifecycle",
  "startupProbe",
  "readinessProbe",
  "livenessProbe",
]);
const NOT_IN_ANNOTATIONS = new Set(["kubectl.kubernetes.io/last-applied-configuration"]);

/** `leftOut` names the fields of `value`, or of its items, that go. */
function outlined<T>(value: T, leftOut?: ReadonlySet<string>): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => outlined(item, leftOut)) as T;
  const within = (key: string) =>
    CONTAINER_LISTS.has(key) ? NOT_IN_A_CONTAINER : key === "annotations" ? NOT_IN_ANNOTATIONS : undefined;
  const kept = Object.entries(value).filter(([key]) => !leftOut?.has(key));
  return Object.fromEntries(kept.map(([key, field]) => [key, outlined(field, within(key))])) as T;
}

/** The same kind, read without its containers' commands, variables, mounts and probes. */
export const outlinesOf = <T extends KubeObject>(resource: Resource<T>): Resource<T> => ({
  ...resource,
  schema: resource.schema.transform((object) => outlined(object)),
});

export const workloadOutlines = outlinesOf(workloads);
