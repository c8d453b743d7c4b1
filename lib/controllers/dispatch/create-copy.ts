import { all } from "../../clients/async.ts";
import { isAllowed } from "../../clients/kube/access.ts";
import { hasVanished, ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { recordOnJob } from "../../clients/manager/jobs.ts";
import { readFlavors, readRoute } from "../../clients/manager/queues.ts";
import { ifReconfigured, runsKueue } from "../../clients/worker/connect.ts";
import {
  copyNameOn,
  type JobOnWorker,
  judgeByItsWorkload,
  readCopy,
  removeAndWait,
} from "../../clients/worker/copies.ts";
import { carryAlong, ensureNamespace, missingOn } from "../../clients/worker/dependencies.ts";
import { DEFAULT_CONFIGURATION } from "../../model/api/configuration.ts";
import { pods, type ResourceQuota, resourceQuotas } from "../../model/api/core.ts";
import type { Draft } from "../../model/api/meta.ts";
import { displayName, isBeingDeleted } from "../../model/api/meta.ts";
import { formatAmount, toAmount } from "../../model/api/quantity.ts";
import type { Workload } from "../../model/api/workload.ts";
import { copyOf, isCurrent, isHeld, isOurs, stampOn, wasMadeFor } from "../../model/copies/copy.ts";
import { ignoringDisruptions, mayBeInterrupted, withExclusions } from "../../model/copies/interruptible.ts";
import { droppedFields } from "../../model/jobs/dropped-fields.ts";
import { isElastic } from "../../model/jobs/elastic.ts";
import type { Job } from "../../model/jobs/job.ts";
import type { JobObject } from "../../model/jobs/job-kind.ts";
import { kindName } from "../../model/jobs/job-kind.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { resourceOf } from "../../model/jobs/kinds.ts";
import { runLeaseSeconds } from "../../model/jobs/route.ts";
import { namesNodes } from "../../model/topology/assignment.ts";
import type { Pinning } from "../../model/topology/pinning.ts";
import { exclusionsFor } from "../../model/workload/exclusions.ts";
import { demandsOf } from "../../scheduling/requests/requests.ts";
import { checkPods } from "./check-pods.ts";
import type { Created } from "./executor.ts";

/** How a copy is kept from running, and the one edit that lets it run. */
export interface Hold {
  held(draft: JobObject & Draft, leaseSeconds: number | undefined): JobObject & Draft;
  started(copy: Job, workload: Workload): JobObject;
}

const RIGHTS_MS = 10_000;
const MAX_REMOVAL_MS = 2 * 60_000;
const refused = (why: string): Created => ({ kind: "refused", why });

function totalRequests(workload: Workload, cluster: string): Map<string, bigint> {
  const context = { limitRanges: [], runtimeClasses: new Map(), rules: DEFAULT_CONFIGURATION.resources };
  const total = new Map<string, bigint>();
  for (const [index, podSet] of demandsOf(workload, context).podSets.entries()) {
    const { requested } = podSet.byCluster?.get(cluster) ?? podSet;
    const pods = BigInt(workload.status?.admission?.podSetAssignments[index]?.count ?? podSet.count);
    for (const [resource, amount] of Object.entries({ ...requested, pods: 1n })) {
      total.set(resource, (total.get(resource) ?? 0n) + amount * pods);
    }
  }
  return total;
}

/**
 * A ResourceQuota lets the copy in and then refuses its pods, which would leave the job stuck. So its plain limits on
 * requests are checked beforehand. Scoped quotas and quotas on limits are left to the start timeout.
 */
async function whyQuotaRefuses({ services, worker, key: { namespace } }: JobOnWorker, workload: Workload) {
  const lifetimeMs = (quotas: readonly ResourceQuota[]) => (quotas.length ? 0 : 2000);
  const found = await services.manager.cache.get(`quotas ${worker.name}/${namespace}`, lifetimeMs, async () => {
    const listing = await ignoring([403], worker.client.list(resourceQuotas, { namespace }));
    return listing?.items.filter(({ spec }) => !spec.scopes?.length && !spec.scopeSelector) ?? [];
  });
  const needed = found.length ? totalRequests(workload, worker.name) : undefined;
  for (const { metadata, status } of found) {
    for (const [name, hard] of Object.entries(status?.hard ?? {})) {
      const resource = name.replace(/^(requests\.|count\/(?=pods$))/, "");
      const asked = needed?.get(resource) ?? 0n;
      const left = toAmount(resource, hard) - toAmount(resource, status?.used?.[name] ?? 0);
      if (asked === 0n || asked <= left) continue;
      return `ResourceQuota ${metadata.name} has ${formatAmount(resource, left)} ${name} left, and the job needs ${formatAmount(resource, asked)}`;
    }
  }
  return undefined;
}

/** A worker that was joined with an earlier release's role does not let Berth take a gate off. */
async function pinningOn({ services, worker, key: { namespace } }: JobOnWorker): Promise<Pinning> {
  const access = { verb: "patch", group: pods.group, resource: pods.plural, namespace };
  const ask = () => isAllowed(worker.client, access);
  return (await services.manager.cache.get(`pod patches ${worker.name}/${namespace}`, RIGHTS_MS, ask))
    ? "Gate"
    : "Affinity";
}

async function create(at: JobOnWorker, hold: Hold, job: Job, workload: Workload): Promise<Created> {
  const { services, owner, worker, kind, key } = at;
  const isPinned = namesNodes(workload.status?.admission);
  if (isPinned && runsKueue(worker)) return refused("it now runs Kueue, which chooses the nodes itself");
  if (isElastic(workload) && runsKueue(worker))
    return refused("it runs Kueue, under which a copy cannot change its size");
  if (kind.withHold && runsKueue(worker)) return refused(`it runs Kueue, which cannot hold a ${kindName(kind)}`);
  const [pinning, missing, overQuota, flavors, route] = await all([
    isPinned ? pinningOn(at) : undefined,
    missingOn(worker, services.manager, job),
    whyQuotaRefuses(at, workload),
    readFlavors(services.manager, workload),
    readRoute(services.manager, key.namespace ?? "", workload.spec.queueName),
    ensureNamespace(at),
  ]);
  if (missing.length) return refused(`it lacks ${missing.join(", ")}`);
  if (overQuota) return refused(overQuota);
  const { status } = worker.record ?? {};
  const copy = withExclusions(
    kind,
    copyOf(job, workload, { owner, cluster: worker.name, flavors, pinning, name: copyNameOn(worker, key.name) }),
    exclusionsFor(workload, route.clusterQueue, status?.pools ?? [], services.now()),
  );
  const draft = hold.held(
    mayBeInterrupted({ kind, object: copy }, status) ? ignoringDisruptions(kind, copy) : copy,
    runLeaseSeconds(workload, route),
  );
  const objection = await checkPods(at, job, workload, draft);
  if (objection) return objection;
  return { kind: "held", running: { kind, object: await worker.client.create(resourceOf(kind), draft) } };
}

/** Undefined once the name is free. An older copy is deleted, never adopted. */
async function clearName(
  { services, owner, worker }: JobOnWorker,
  found: Job,
  workload: Workload,
): Promise<Created | undefined> {
  const { object } = found;
  const what = `${found.kind.kind} ${displayName(object.metadata)}`;
  if (isCurrent(owner, object, workload, worker.name) && !isBeingDeleted(object))
    return { kind: "held", running: found };
  if (!isOurs(owner, object)) return refused(`${what} exists there, and is not Berth's`);
  if (services.now() - Date.parse(object.metadata.deletionTimestamp ?? "") > MAX_REMOVAL_MS)
    return refused(`an earlier ${what} is stuck in deletion`);
  const madeFor = stampOn(object).cluster;
  if (wasMadeFor(object, workload) && madeFor !== worker.name)
    return refused(`it is the same API server as ${madeFor}`);
  const { judgement } = await judgeByItsWorkload(services, object, found.kind.outcome(object) !== undefined);
  if (judgement === "inUse" || judgement === "survivor") return { kind: "wait" };
  return (await removeAndWait(worker, found)) ? undefined : { kind: "wait" };
}

async function findOrCreate(at: JobOnWorker, hold: Hold, job: Job, workload: Workload): Promise<Created> {
  // The usual case on a plain worker is that the name is free, so it tries without looking first.
  const first = runsKueue(at.worker) ? undefined : await ignoring([409], create(at, hold, job, workload));
  if (first && first.kind !== "refused") return first;
  const found = await readCopy(at);
  if (first && !found) return first;
  return (found && (await clearName(at, found, workload))) ?? create(at, hold, job, workload);
}

/** Any invocation that may start a copy checks it, since the one that made it may have died. */
async function unlessIncomplete({ services, worker }: JobOnWorker, job: Job, made: Created): Promise<Created> {
  const dropped = made.kind === "held" && isHeld(made.running) ? droppedFields(job, made.running).join(", ") : "";
  if (!dropped) return made;
  if (job.kind === batchJob) return refused(`it drops ${dropped}, which its Kubernetes does not support`);
  // The field may be only a default of the manager's newer CRD.
  const message = `The copy on ${worker.name} lacks ${dropped}.`;
  await recordOnJob(services, job, { reason: "FieldsDropped", message, warning: true });
  return made;
}

/** Leaves a copy for this reservation on the worker, not started unless it was already. Throws a Contradiction. */
export async function createCopy(at: JobOnWorker, hold: Hold, job: Job, workload: Workload): Promise<Created> {
  try {
    const made = await unlessIncomplete(at, job, await findOrCreate(at, hold, job, workload));
    // The worker's admission may have edited the copy's templates.
    const objection =
      made.kind === "held" && isHeld(made.running) && (await checkPods(at, job, workload, made.running.object));
    if (objection) return objection;
    if (made.kind === "held") await carryAlong(at, made.running);
    const worker = made.kind === "refused" && (await ifReconfigured(at.services, at.worker));
    return worker ? await createCopy({ ...at, worker }, hold, job, workload) : made;
  } catch (error) {
    if (hasVanished(error) || !isRefusal(error, 400, 403, 404, 413, 422)) throw error;
    return refused(error.explanation);
  }
}
