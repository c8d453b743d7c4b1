import * as z from "zod";
import { describeProblems } from "../../api/problems.ts";
import { withValueAt } from "../field-path.ts";
import type { JobKind, JobObject } from "../job-kind.ts";
import { count, HELD_ANNOTATION, pathOfField, readAt, trueCondition } from "./fields.ts";

const field = z.string().regex(/^spec(\.\w+|\[\d+\])+$/, "must be a field such as spec.template");

const description = z.strictObject({
  apiVersion: z.string().regex(/^[^/]+\/[^/]+$/, "must be GROUP/VERSION"),
  kind: z.string(),
  plural: z.string(),
  /** Without one, a copy is held by its `managedBy`, which its CRD must then let Berth take off. */
  suspend: field.optional(),
  managedBy: field.default("spec.managedBy"),
  /** The `managedBy` that names its own operator. */
  operator: z.string().optional(),
  /** Without `replicas`, a pod set has one pod. */
  podSets: z.array(z.strictObject({ name: z.string(), template: field, replicas: field.optional() })).min(1),
  /** The types of its conditions. Without `ready`, it counts as ready from its start. */
  succeeded: z.string().default("Complete"),
  failed: z.string().default("Failed"),
  ready: z.string().optional(),
});

/** A kind of job as plain data, for one whose fields and conditions say all that Berth needs. */
export type JobKindDescription = z.input<typeof description>;

/** No controller has this name. */
const NOBODY = "berth.dev/held";

export function describedKind(written: JobKindDescription): JobKind {
  const { data, error } = description.safeParse(written);
  if (error) throw new Error(`The job kind ${written.kind} is described wrongly: ${describeProblems(error)}`);
  const { apiVersion, kind, plural, operator, podSets, succeeded, failed, ready } = data;
  const [group = "", version = ""] = apiVersion.split("/");
  const managedBy = pathOfField(data.managedBy);
  const withHold = (copy: JobObject, isHeld: boolean) => withValueAt(copy, managedBy, isHeld ? NOBODY : undefined);
  return {
    ...{ group, version, kind, plural, operator, managedBy },
    ...(data.suspend ? { suspend: pathOfField(data.suspend) } : { suspend: HELD_ANNOTATION, withHold }),
    podGroups: (job) =>
      podSets.map(({ name, template, replicas }) => ({
        name,
        template: pathOfField(template),
        count: replicas ? readAt(job, pathOfField(replicas), count.default(1)) : 1,
      })),
    outcome(job) {
      const end = trueCondition(job, succeeded, failed);
      return end && { succeeded: end.type === succeeded, message: end.message };
    },
    // Berth looks at the pods themselves before it gives quota back.
    isActive: () => false,
    arePodsReady: (job) => !ready || trueCondition(job, ready) !== undefined,
  };
}
