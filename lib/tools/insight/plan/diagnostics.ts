import { closest, distance } from "fastest-levenshtein";
import type { FieldPath } from "../../../model/jobs/job-kind.ts";

/** Something to say about one field of an object. */
export interface Finding {
  readonly path: FieldPath;
  readonly message: string;
}

/** A finding with its place in the files. */
export interface Diagnostic {
  readonly file: string;
  readonly line: number;
  /** Such as `ClusterQueue research`. */
  readonly object?: string | undefined;
  readonly field?: string | undefined;
  readonly message: string;
}

export const describeDiagnostic = ({ file, line, object, field, message }: Diagnostic): string =>
  [`${file}:${line}`, object, field, message].filter(Boolean).join(": ");

/** Reads a line of the webhooks' form, `spec.list[0].field: message`. */
export function findingIn(text: string): Finding {
  const [, field, message] = /^((?:spec|data|metadata|status|value)\S*): (.*)$/s.exec(text) ?? [];
  if (!field || !message) return { path: [], message: text };
  const steps = [...field.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([name, key = name]) => key);
  return { path: steps.map((step) => (/^\d+$/.test(step) ? Number(step) : step)), message };
}

/** The known word that `written` is probably a typo for. */
export function closestMatch(written: string, known: readonly string[]): string | undefined {
  const sameLetters = known.find((each) => each.toLowerCase() === written.toLowerCase());
  const nearest = known.length ? closest(written, known) : "";
  return sameLetters ?? (nearest && distance(written, nearest) <= Math.ceil(nearest.length / 3) ? nearest : undefined);
}
