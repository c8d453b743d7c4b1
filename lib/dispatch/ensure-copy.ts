import type { Workload } from "../api/kueue/workload.ts";
import { displayName } from "../api/meta.ts";
import { OPTION } from "../api/names.ts";
import { ifReconfigured } from "../clusters/connect.ts";
import { readProtocol } from "../clusters/protocol.ts";
import { droppedFields } from "../jobs/dropped-fields.ts";
import type { Job } from "../jobs/job.ts";
import { batchJob } from "../jobs/kinds/batch-job.ts";
import { resourceOf } from "../jobs/kinds.ts";
import { readFlavors } from "../jobs/pod-additions.ts";
import { optionOf, readRoute } from "../jobs/route.ts";
import { hasVanished, isConflict, isRefusal } from "../kube/errors.ts";
import { recordEvent } from "../kube/record-event.ts";
import { all } from "../runtime/parallel.ts";
import { carryAlong, ensureNamespace } from "./carry.ts";
import { copyOf, isHeld, withPrebuiltWorkload } from "./copy.ts";
import { missingOn } from "./dependencies.ts";
import { whyQuotaRefuses } from "./namespace-quota.ts";
import { leaseSeconds, withRunLease } from "./run-lease.ts";
import { isCurrent, isOurs, stampOn, wasMadeFor } from "./stamp.ts";
import { judgeByItsWorkload, readCopy, removeAndWait, runsKueue, type Visit } from "./visit.ts";

export type Made =
  | { readonly kind: "copy"; readonly copy: Job }
  | { readonly kind: "refused"; readonly why: string }
  /** An earlier copy is on its way out. Its going brings another event. */
  | { readonly kind: "wait" };

const LONGEST_REMOVAL_MS = 2 * 60_000;
const refused = (why: string): Made => ({ kind: "refused", why });

async function create(visit: Visit, job: Job, workload: Workload): Promise<Made> {
  const { services, owner, worker, key } = visit;
  const [missing, overQuota, flavors, route] = await all([
    missingOn(worker, services.manager, job),
    whyQuotaRefuses(worker, workload),
    readFlavors(services.manager, workload),
    readRoute(services.manager, key.namespace ?? "", workload.spec.queueName),
    ensureNamespace(visit),
  ]);
  if (missing.length) return refused(`it lacks ${missing.join(", ")}`);
  if (overQuota) return refused(overQuota);

  // A worker that Kueue has marked active gets jobs before Berth's first look at it.
  const protocol = worker.record?.status?.protocol ?? (await readProtocol(worker));
  let draft = copyOf(job, workload, { owner, cluster: worker.name, flavors });
  const lease = leaseSeconds(optionOf(OPTION.runLease, workload, route));
  if (protocol === "Kueue") draft = withPrebuiltWorkload(draft);
  else if (lease && job.kind === batchJob) draft = withRunLease(draft, lease);
  return { kind: "copy", copy: { kind: job.kind, object: await worker.client.create(resourceOf(job.kind), draft) } };
}

/** Undefined once the name is free. An older copy is deleted, never adopted. */
async function clearName(visit: Visit, found: Job, workload: Workload): Promise<Made | undefined> {
  const { services, owner, worker } = visit;
  const { object } = found;
  const what = `${found.kind.kind} ${displayName(object.metadata)}`;
  if (isCurrent(owner, object, workload, worker.name) && !object.metadata.deletionTimestamp)
    return { kind: "copy", copy: found };
  if (!isOurs(owner, object)) return refused(`${what} exists there, and is not Berth's`);
  if (Date.now() - Date.parse(object.metadata.deletionTimestamp ?? "") > LONGEST_REMOVAL_MS) {
    return refused(`an earlier ${what} is stuck in deletion`);
  }
  const madeFor = stampOn(object).cluster;
  if (wasMadeFor(object, workload) && madeFor !== worker.name)
    return refused(`it is the same API server as ${madeFor}`);
  const judgement = await judgeByItsWorkload(services, object, found.kind.outcome(object) !== undefined);
  if (judgement === "inUse" || judgement === "survivor") return { kind: "wait" };
  return (await removeAndWait(visit, found)) ? undefined : { kind: "wait" };
}

async function findOrCreate(visit: Visit, job: Job, workload: Workload): Promise<Made> {
  // The usual case on a plain worker is that the name is free, so it tries without looking first.
  const first = runsKueue(visit.worker) ? undefined : await create(visit, job, workload).catch(unlessConflict);
  if (first?.kind === "copy") return first;
  const found = await readCopy(visit);
  if (first && !found) return first;
  return (found && (await clearName(visit, found, workload))) ?? create(visit, job, workload);
}

function unlessConflict(error: unknown): undefined {
  if (!isConflict(error)) throw error;
}

/** Any invocation that may start a copy checks it, since the one that made it may have died. */
async function unlessIncomplete({ services, worker }: Visit, job: Job, made: Made): Promise<Made> {
  const dropped = made.kind === "copy" && isHeld(made.copy) ? droppedFields(job, made.copy).join(", ") : "";
  if (!dropped) return made;
  if (job.kind === batchJob) return refused(`it drops ${dropped}, which its Kubernetes does not support`);
  // The field may be only a default of the manager's newer CRD.
  const notice = { reason: "FieldsDropped", message: `The copy on ${worker.name} lacks ${dropped}.`, warning: true };
  await recordEvent(services.manager, job.kind, job.object, notice);
  return made;
}

/** Leaves a copy for this reservation on the worker, not started unless it was already. Throws a Contradiction. */
export async function ensureCopy(visit: Visit, job: Job, workload: Workload): Promise<Made> {
  try {
    const made = await unlessIncomplete(visit, job, await findOrCreate(visit, job, workload));
    if (made.kind === "copy") await carryAlong(visit, made.copy);
    const worker = made.kind === "refused" && (await ifReconfigured(visit.services, visit.worker));
    return worker ? await ensureCopy({ ...visit, worker }, job, workload) : made;
  } catch (error) {
    if (hasVanished(error) || !isRefusal(error, 400, 403, 404, 413, 422)) throw error;
    return refused(error.explanation);
  }
}
