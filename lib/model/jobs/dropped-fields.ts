import { isFields } from "../api/merge-patch.ts";
import { type Job, withoutLocalFields, withSuspend } from "./job.ts";

/**
 * A copy is made without the first two. Every supported version knows the others, so where one of them is missing,
 * the worker's administrator has a webhook take it off.
 */
const NOT_COMPARED = new Set([
  "managedBy",
  "ttlSecondsAfterFinished",
  "metadata",
  "nodeName",
  "nodeSelector",
  "tolerations",
  "schedulerName",
  "priorityClassName",
  "priority",
  "runtimeClassName",
  "imagePullSecrets",
  "limits",
  "requests",
]);

const nameOf = (item: unknown) => (isFields(item) ? item.name : undefined);

/** A webhook may add, remove and reorder the items of a list. An API server only ever empties them. */
function counterpart(sent: readonly unknown[], index: number, stored: readonly unknown[]): unknown {
  const name = nameOf(sent[index]);
  const namesakes = (list: readonly unknown[]) => list.filter((item) => nameOf(item) === name);
  const [ours, theirs] = [namesakes(sent), namesakes(stored)];
  return ours.length === theirs.length ? theirs[ours.indexOf(sent[index])] : undefined;
}

function missing(sent: unknown, stored: unknown, path: string): string[] {
  if (Array.isArray(sent) && Array.isArray(stored))
    return sent.flatMap((item, index) => missing(item, counterpart(sent, index, stored), `${path}[${index}]`));
  if (!isFields(sent) || !isFields(stored)) return [];
  return Object.entries(sent).flatMap(([key, value]) => {
    const isEmpty = value === null || (typeof value === "object" && !Object.keys(value).length);
    if (isEmpty || NOT_COMPARED.has(key)) return [];
    return Object.hasOwn(stored, key) ? missing(value, stored[key], `${path}.${key}`) : [`${path}.${key}`];
  });
}

/**
 * The fields of the job's spec that a worker did not store in its copy. An API server drops a field that it does not
 * know, and one whose feature gate is off. Strict field validation would report only the first sort.
 */
export const droppedFields = (job: Job, copy: Job): string[] =>
  missing(withoutLocalFields(job).spec, withSuspend(copy, !copy.kind.withHold).spec, "spec");
