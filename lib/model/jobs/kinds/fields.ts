import * as z from "zod";
import { describeProblems } from "../../api/problems.ts";
import { valueAt } from "../field-path.ts";
import type { FieldPath, JobObject, Outcome } from "../job-kind.ts";

const LARGEST_INT32 = 2 ** 31 - 1;

export const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";

export const count = z.int().min(0).max(LARGEST_INT32);

/** A counter in a status, which is 0 unless it says otherwise. */
export const counter = z.int().catch(0);

/** Reads a part of a job, or throws an error that names the field at fault. */
export function readAt<T>(job: JobObject, path: FieldPath, schema: z.ZodType<T>): T {
  const { data, error } = schema.safeParse(valueAt(job, path));
  if (!error) return data;
  const issues = error.issues.map((issue) => ({ ...issue, path: [...path, ...issue.path] }));
  throw new Error(describeProblems(new z.ZodError(issues)));
}

export const specReader =
  <T>(spec: z.ZodType<T>) =>
  (job: JobObject): T =>
    readAt(job, ["spec"], spec);

const text = z.string().catch("");

/** Empty if the status has none there. */
export const statusText = (job: JobObject, ...path: string[]): string => text.parse(valueAt(job.status, path));

/** `spec.tasks[0].template` or `spec.tasks.0.template` as a path. */
export const pathOfField = (written: string): FieldPath =>
  written
    .split(/[.[\]]+/)
    .filter(Boolean)
    .map((step) => (/^\d+$/.test(step) ? Number(step) : step));

/** For a kind without a suspend field. */
export const HELD_ANNOTATION = ["metadata", "annotations", "berth.dev/held"];

const condition = z.object({ type: z.string(), status: z.string(), message: z.string().catch("") });
const conditionList = z.array(condition.optional().catch(undefined)).catch([]);

/** The first of these conditions that is true. */
export const trueCondition = (job: JobObject, ...types: string[]) =>
  conditionList.parse(job.status?.conditions).find((each) => each?.status === "True" && types.includes(each.type));

/** For kinds that end with the condition `Failed` or with one that means success. */
export function outcomeByCondition(job: JobObject, successType: string): Outcome | undefined {
  const end = trueCondition(job, successType, "Failed");
  return end && { succeeded: end.type === successType, message: end.message };
}

/** The condition that `outcomeByCondition` reads as this outcome. */
export function endCondition({ succeeded, message }: Outcome, successType: string, now: string) {
  const type = succeeded ? successType : "Failed";
  return { type, status: "True", reason: "EndedOnWorker", message, lastTransitionTime: now };
}
