import { inParallel } from "../../clients/async.ts";
import { ignoring, isRefusal } from "../../clients/kube/errors.ts";
import { closeWorkload } from "../../clients/manager/commit.ts";
import { readInventory } from "../../clients/manager/inventory.ts";
import { forOwnerless, forPods, laggardsIn } from "../../clients/manager/out-of-step.ts";
import type { Services } from "../../clients/services.ts";
import { runsKueue, type Worker } from "../../clients/worker/connect.ts";
import { deleteInPlaceHooks } from "../../clients/worker/in-place.ts";
import { conditionOf, type Verdict } from "../../model/api/conditions.ts";
import { isBeingDeleted } from "../../model/api/meta.ts";
import { workloadOutlines } from "../../model/api/outline.ts";
import { workloads } from "../../model/api/workload.ts";
import type { Owner } from "../../model/copies/copy.ts";
import { inPlaceHookName, inPlaceHookRegistrations } from "../../model/webhooks/change-hook.ts";
import { inPlaceRegistrations } from "../../model/webhooks/job-registrations.ts";
import { madeOn } from "../../model/workload/home.ts";
import { holdsQuota } from "../../model/workload/phase.ts";
import { installWebhooks } from "./worker-hook.ts";

// The work that users make on a worker, which runs there and is charged on the manager.

const TYPE = "InPlace";
const WRITES_AT_ONCE = 8;

/** Once it has, some of that work may be left. */
const hasQueuedInPlace = ({ record }: Worker): boolean =>
  Boolean(record && (record.spec.inPlace ?? conditionOf(record, TYPE)));

/** Installs the webhooks that hold such work, or takes them off. Gives the condition `InPlace`. */
export async function ensureInPlace(services: Services, owner: Owner, worker: Worker): Promise<Verdict | undefined> {
  if (!hasQueuedInPlace(worker)) return undefined;
  const { inPlace, isManager } = worker.record?.spec ?? {};
  const off = (reason: string, message: string) =>
    deleteInPlaceHooks(worker, owner).then(() => ({ type: TYPE, holds: false, reason, message }));
  const holding = inPlaceRegistrations(services.parameters.namespace, inPlace?.namespaces ?? []);
  if (!holding.length || isManager) return off("TurnedOff", "Work that is made on it is not queued.");
  if (runsKueue(worker)) return off("RunsKueue", "Its own Kueue takes the work that is made there with a queue label.");
  const name = inPlaceHookName(owner, worker.name);
  try {
    await installWebhooks(services, owner, worker, name, inPlaceHookRegistrations(owner));
    await installWebhooks(services, owner, worker, name, holding);
  } catch (error) {
    if (!isRefusal(error, 400, 403, 422)) throw error;
    const message = `Work that is made there runs unqueued, since the webhooks cannot be installed: ${error.explanation}`;
    return { type: TYPE, holds: false, reason: "CannotInstall", message };
  }
  return {
    type: TYPE,
    holds: true,
    reason: "Installed",
    message: "Work that is made there with a queue label is queued.",
  };
}

/** As the sweep does for the manager. */
export async function announceInPlace(services: Services, worker: Worker): Promise<void> {
  if (!hasQueuedInPlace(worker) || worker.record?.spec.isManager) return;
  const inventory = await readInventory({ ...services, home: worker });
  const laggards = laggardsIn(inventory).map(({ event }) => event);
  await services.publish([...laggards, ...forOwnerless(inventory), ...forPods(inventory, services.now())]);
}

/** Nobody will look at a removed worker's work again. Those that hold quota go once the worker is declared lost. */
export async function forgetMadeOn(services: Services, worker: string): Promise<void> {
  const { manager } = services;
  const { items } = await manager.list(workloadOutlines, { labelSelector: madeOn(worker) });
  const idle = items.filter((each) => !holdsQuota(each));
  await inParallel(idle, WRITES_AT_ONCE, async ({ metadata }) => {
    await ignoring([409], manager.delete(workloads, metadata));
    const left = await manager.get(workloads, metadata);
    if (left && isBeingDeleted(left)) await closeWorkload(services, left);
  });
}
