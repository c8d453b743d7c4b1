import { inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { awaitCommit } from "../../clients/kube/pending-write.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { log, type Services } from "../../clients/services.ts";
import type { BerthEvent, Detail } from "../../model/api/events.ts";
import { admissionChecks, multiKueueConfigs } from "../../model/api/kueue.ts";
import { DEFAULT_QUEUE, ROOT_QUEUE, volcanoQueues } from "../../model/api/volcano.ts";
import { builtInQueue, nameOf } from "../../scheduling/volcano/tree.ts";
import { type Observed, observe } from "./observe.ts";
import { type Projection, project } from "./project.ts";
import { statusOf, statusPatch } from "./status.ts";
import { planWrites, type Write } from "./writes.ts";

const MAX_PASSES = 8;
const STATUS_WRITES_AT_ONCE = 8;

/** Tells whether anything changed: a CRD that Berth did not install may drop all that a patch holds. */
async function send(manager: KubeClient, write: Write): Promise<boolean> {
  if (write.kind === "patch") {
    const written = await ignoring([404], manager.patch(write.resource, write.target, write.patch));
    return written?.metadata.resourceVersion !== write.target.resourceVersion;
  }
  if (write.kind === "create") await manager.create(write.resource, write.draft);
  else await manager.delete(write.resource, write.target);
  return true;
}

/** An object that the API server will not take must not hold up the others. */
async function carryOut(manager: KubeClient, write: Write): Promise<boolean> {
  try {
    return await send(manager, write);
  } catch (error) {
    if (!isRefusal(error, 400, 403, 422)) throw error;
    log.error("A Queue could not be projected", { reason: error.message });
    return false;
  }
}

/** Berth's own writes call no hook, so it announces them, even those made before one that fails. */
async function writeProjection({ manager, publish }: Services, writes: readonly Write[]): Promise<boolean> {
  const tried = new Set<string>();
  let changed = false;
  try {
    for (const write of writes) {
      tried.add(write.resource.kind);
      if (await carryOut(manager, write)) changed = true;
    }
  } finally {
    const events: BerthEvent[] = [{ type: "AdmissionDue" }];
    if (tried.has(admissionChecks.kind) || tried.has(multiKueueConfigs.kind)) events.push({ type: "ClusterChanged" });
    if (changed) await publish(events);
  }
  return changed;
}

async function writeStatuses({ manager, now }: Services, seen: Observed, projection: Projection): Promise<boolean> {
  let changed = false;
  await inParallel(seen.queues, STATUS_WRITES_AT_ONCE, async (queue) => {
    const patch = statusPatch(statusOf(seen, projection, queue, now()), queue.status);
    const written = patch && (await ignoring([404], manager.patchStatus(volcanoQueues, queue.metadata, patch)));
    if (written && written.metadata.resourceVersion !== queue.metadata.resourceVersion) changed = true;
  });
  return changed;
}

async function createBuiltIns(manager: KubeClient, { queues, unreadableQueues }: Observed): Promise<boolean> {
  const present = [...queues.map(nameOf), ...unreadableQueues];
  const missing = queues.length ? [ROOT_QUEUE, DEFAULT_QUEUE].filter((name) => !present.includes(name)) : [];
  for (const name of missing) {
    await ignoring([409], manager.create(volcanoQueues, { metadata: { name }, spec: builtInQueue(name).spec }));
  }
  return missing.length > 0;
}

async function pass(services: Services): Promise<"settled" | "wrote"> {
  const seen = await observe(services, services.now());
  if (!seen) return "settled";
  const projection = project(seen);
  if (await writeProjection(services, planWrites(projection, seen.stored))) return "wrote";
  const reported = await writeStatuses(services, seen, projection);
  // Last, because these go through the Queue webhooks, and the rest must not wait for those.
  const created = await createBuiltIns(services.manager, seen);
  return reported || created ? "wrote" : "settled";
}

/**
 * Brings the projection and the status of every Queue up to date.
 * A late invocation may write what is no longer true, so each goes on until a fresh read calls for no write.
 */
export async function reconcileQueues(services: Services, { after }: Detail<"QueueChanged">): Promise<void> {
  await awaitCommit(services.manager, after);
  for (let passes = 0; passes < MAX_PASSES; passes++) {
    if ((await retrying(services.remainingMs, () => pass(services))) === "settled") return;
  }
  await services.publish([{ type: "QueueChanged" }]);
}
