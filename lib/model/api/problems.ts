import type * as z from "zod";

const MAX_PROBLEMS_SHOWN = 5;

export function fieldPath(path: readonly PropertyKey[]): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`));
  return steps.join("").replace(/^\./, "");
}

/** One line that names each field at fault. zod's own messages never repeat the value, which may be a secret. */
export function describeProblems(error: z.ZodError): string {
  const shown = error.issues.slice(0, MAX_PROBLEMS_SHOWN);
  return shown.map(({ path, message }) => (path.length ? `${fieldPath(path)}: ${message}` : message)).join("; ");
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
