import type { ManagerAccess } from "../../clients/services.ts";
import { MANAGER } from "../../model/api/names.ts";
import { POD } from "../../model/jobs/job.ts";
import { parentKindOf } from "../../model/pods/parents.ts";
import type { AdmissionRequest, Answer } from "../../model/webhooks/review.ts";
import type { Submitter } from "./judge.ts";
import { mutateJob } from "./mutate-job.ts";
import { mutateParent, mutatePod } from "./mutate-pod.ts";

/** Holds whatever is to be queued. `cluster` is the one whose API server asks. */
export function mutate(
  { cluster = MANAGER, ...access }: ManagerAccess & { readonly cluster?: string },
  request: AdmissionRequest,
): Promise<Answer> {
  const from: Submitter = { ...access, worker: cluster === MANAGER ? undefined : cluster };
  const parent = parentKindOf(request.kind);
  if (parent) return mutateParent(from, parent, request);
  return request.kind.kind === POD && !request.kind.group ? mutatePod(from, request) : mutateJob(from, request);
}
