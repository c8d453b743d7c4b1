import * as z from "zod";
import { describeProblems } from "../../api/problems.ts";
import type { JobObject, Outcome } from "../job-kind.ts";

const LARGEST_INT32 = 2 ** 31 - 1;

export const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";

export const count = z.int().min(0).max(LARGEST_INT32);

/** A counter in a status, which is 0 unless it says otherwise. */
export const counter = z.int().catch(0);

/** Gives a function that reads a job's spec, or throws an error that names the field at fault. */
export function specReader<T>(spec: z.ZodType<T>): (job: JobObject) => T {
  const schema = z.object({ spec });
  return (job) => {
    const parsed = schema.safeParse(job);
    if (!parsed.success) throw new Error(describeProblems(parsed.error));
    return parsed.data.spec;
  };
}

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
