import { Refused } from "../../../clients/kube/errors.ts";
import { messageOf } from "../../../model/api/problems.ts";

/** An error for people: of a refusal, the API server's own words without the request that led to them. */
export function reasonOf(error: unknown): string {
  if (!(error instanceof Refused)) return messageOf(error);
  if (error.status === 401) return `${error.cluster} does not accept your credentials. Sign in again.`;
  // "404 page not found" says nothing without the path.
  return error.status === 404 && !error.explanation.includes('"')
    ? error.message
    : `${error.cluster}: ${error.explanation}`;
}
