import { createHash } from "node:crypto";
import { OPTION } from "../../model/api/names.ts";
import type { Workload } from "../../model/api/workload.ts";
import { valueAt } from "../../model/jobs/field-path.ts";
import { jobKindOf } from "../../model/jobs/job.ts";
import { perObject } from "../../model/memo.ts";
import { podRefusals, recentRefusals } from "../../model/workload/phase.ts";
import { stored } from "../../model/workload/stored-state.ts";
import type { Candidate } from "../admission/model.ts";
import type { Job, Pods } from "./plugin.ts";

// Templates are read field by field: a Workload's may be malformed, and parsing 50,000 of them whole is slow.
const listAt = (root: unknown, ...path: string[]): unknown[] => {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
};

/** What decides whether a Workload's pods find a node. Names, images and counts do not. */
export const podShapeText = ({ spec }: Workload): string =>
  JSON.stringify(
    spec.podSets.map(({ template: { spec: pod } }) => [
      ...["containers", "initContainers"].map((list) => listAt(pod, list).map((each) => valueAt(each, ["resources"]))),
      ...["resources", "nodeSelector", "tolerations", "runtimeClassName"].map((field) => valueAt(pod, [field])),
      valueAt(pod, ["affinity", "nodeAffinity"]),
    ]),
  );

/** The key of a cluster's `status.cooldowns`. */
export const podShape = (workload: Workload): string =>
  createHash("sha256").update(podShapeText(workload)).digest("hex").slice(0, 12);

export const isTiedToVolumes = ({ metadata, spec }: Workload): boolean =>
  metadata.annotations?.[OPTION.movable] !== "true" &&
  spec.podSets.some(({ template }) =>
    listAt(template, "spec", "volumes").some((volume) => valueAt(volume, ["persistentVolumeClaim"])),
  );

export function podAnnotationsOf({ spec }: Workload): Record<string, string> {
  const entries = spec.podSets.flatMap(({ template }) =>
    Object.entries(valueAt(template, ["metadata", "annotations"]) ?? {}),
  );
  return Object.fromEntries(entries.filter(([, value]) => typeof value === "string"));
}

const lastingFacts = perObject((workload: Workload) => ({
  namespace: workload.metadata.namespace ?? "",
  kind: jobKindOf(workload),
  podAnnotations: podAnnotationsOf(workload),
  podShape: podShape(workload),
  departure: stored.departure.read(workload),
  tiedToVolumes: isTiedToVolumes(workload),
  missingObjects: new Map(Object.entries(stored.missingObjects.read(workload))),
}));

/** A candidate as plugins see it. Whatever is read here belongs in `placementShape` too. */
export const jobOf = ({ workload, queue, priority }: Candidate, pods: readonly Pods[], nowMs: number): Job => ({
  ...lastingFacts(workload),
  clusterQueue: queue,
  priority,
  pods,
  refusals: new Map([...recentRefusals(workload, nowMs), ...podRefusals(workload)]),
});
