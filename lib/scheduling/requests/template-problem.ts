import type { PodTemplate } from "../../model/api/pod.ts";
import { QuantityError, toNanos } from "../../model/api/quantity.ts";
import type { ResourceList } from "./exact.ts";

function listProblem(list: ResourceList | undefined): string | undefined {
  for (const [resource, value] of Object.entries(list ?? {})) {
    const nanos = toNanos(value);
    if (nanos === undefined) return `for ${resource}, ${new QuantityError(value).message}`;
    if (nanos < 0n) return `the amount of ${resource} is negative (${value}). Ask for zero or more.`;
    if (resource === "pods") return "it requests the resource pods, which is counted for it. Remove that request.";
  }
  return undefined;
}

/** What is wrong with a template as it was written. */
export function templateProblem({ spec }: PodTemplate): string | undefined {
  for (const { resources } of [...(spec.initContainers ?? []), ...spec.containers, spec]) {
    const problem = listProblem(resources?.requests) ?? listProblem(resources?.limits);
    if (problem) return problem;
  }
  return listProblem(spec.overhead);
}
