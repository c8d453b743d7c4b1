import type { Operation } from "rfc6902";
import { Pointer } from "rfc6902/pointer.js";
import * as z from "zod";
import { stringMap } from "../../model/api/meta.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { ROOT_QUEUE, VOLCANO } from "../../model/api/volcano.ts";
import { type AdmissionRequest, type Answer, deny } from "../../model/webhooks/review.ts";

/** Only asks whether each field is set. A wrong value is for the CRD's schema to refuse, in its own words. */
const submitted = z.object({
  metadata: z.object({ annotations: stringMap.nullish() }).nullish(),
  spec: z.record(z.string(), z.unknown()).nullish(),
});

const add = (path: readonly string[], value: unknown): Operation => ({
  op: "add",
  path: String(new Pointer(["", ...path])),
  value,
});

function rootedHierarchy(annotations: Readonly<Record<string, string>>): Operation[] {
  const { [VOLCANO.hierarchy]: path, [VOLCANO.hierarchyWeights]: weights } = annotations;
  if (!path || !weights || path.split("/")[0] === ROOT_QUEUE) return [];
  return [
    add(["metadata", "annotations", VOLCANO.hierarchy], `${ROOT_QUEUE}/${path}`),
    add(["metadata", "annotations", VOLCANO.hierarchyWeights], `1/${weights}`),
  ];
}

/** Fills in what a new Queue leaves unset. */
export function defaultQueue({ operation, resource, object }: AdmissionRequest): Answer {
  if (operation !== "CREATE") return deny(`Invalid operation ${operation}: Queues are defaulted on CREATE only.`);
  if (resource.resource !== "queues") return deny(`This webhook defaults queues, not ${resource.resource}.`);
  const parsed = submitted.safeParse(object);
  if (!parsed.success) return deny(`The request holds no Queue: ${describeProblems(parsed.error)}`);
  const { metadata, spec } = parsed.data;
  const patch = [
    ...(spec ? [] : [add(["spec"], {})]),
    ...((spec?.state ?? "") === "" ? [add(["spec", "state"], "Open")] : []),
    ...((spec?.reclaimable ?? undefined) === undefined ? [add(["spec", "reclaimable"], true)] : []),
    ...((spec?.weight ?? 0) === 0 ? [add(["spec", "weight"], 1)] : []),
    ...rootedHierarchy(metadata?.annotations ?? {}),
  ];
  return { allowed: true, patch };
}
