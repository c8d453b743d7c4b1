import { inParallel } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { hasExpired, logRequests } from "../../model/api/berth/log-request.ts";

const DELETIONS_AT_ONCE = 8;
const MOST_DELETIONS = 1000;

/** Deletes the LogRequests that a command left behind when it was killed. */
export async function deleteExpiredLogRequests({ manager }: ManagerAccess, nowMs = Date.now()): Promise<void> {
  const found = (await ignoring([403, 404], manager.listMetadata(logRequests))) ?? [];
  const due = found.filter((each) => hasExpired(each, nowMs)).slice(0, MOST_DELETIONS);
  await inParallel(due, DELETIONS_AT_ONCE, (each) => ignoring([409], manager.delete(logRequests, each)));
}
