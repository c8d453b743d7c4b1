import { setTimeout as sleep } from "node:timers/promises";
import { repeatDuring } from "../../clients/async.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { heldBy } from "../../clients/manager/admission-lease.ts";
import { isLeaseHeld } from "../../clients/manager/control.ts";
import { readUnfinished } from "../../clients/manager/inventory.ts";
import { laggardsIn } from "../../clients/manager/out-of-step.ts";
import type { ManagerAccess, Services } from "../../clients/services.ts";
import { type Lease, leases } from "../../model/api/core.ts";
import { Line } from "./backlog.ts";

const LEASE = "berth-catch-up";
const MIN_PAUSE_MS = 1000;
/** Keeps the lists to a quarter of the time. */
const PAUSE_PER_LIST = 3;
const SPARE_SECONDS = 3;
const RENEW_EVERY_MS = 2000;
const TIME_TO_LEAVE_MS = 15_000;

const leaseKey = ({ parameters }: ManagerAccess) => ({ namespace: parameters.namespace, name: LEASE });

export const isCatchingUp = async (access: Services): Promise<boolean> =>
  isLeaseHeld(await access.manager.get(leases, leaseKey(access)), access.now());

/** Undefined if another invocation wrote first. The Lease only saves work: two catch-ups at once do no harm. */
function hold(access: Services, seen: Lease | undefined, forMs: number): Promise<Lease | undefined> {
  const { manager } = access;
  const spec = heldBy("sweep", Math.ceil(forMs / 1000) + SPARE_SECONDS, access.now());
  return ignoring(
    [409],
    seen
      ? manager.patch(leases, seen.metadata, { spec })
      : manager.create(leases, { metadata: leaseKey(access), spec }),
  );
}

/**
 * Runs while events come late. It announces the waiting jobs again, oldest first, so that none waits for the end of its
 * own event's backoff. The Lease is left to expire, which puts a pause between one catch-up and the next.
 */
export async function catchUp(services: Services): Promise<void> {
  const seen = await retrying(services.remainingMs, () => services.manager.get(leases, leaseKey(services)));
  if (isLeaseHeld(seen, services.now())) return;
  const line = new Line();
  let lease = await hold(services, seen, MIN_PAUSE_MS);
  async function renew(forMs = MIN_PAUSE_MS): Promise<boolean> {
    lease &&= await hold(services, lease, forMs);
    return lease !== undefined;
  }
  const read = () => retrying(services.remainingMs, () => readUnfinished(services));
  while (lease) {
    const fromMs = performance.now();
    // If the Lease expired during a slow list, each late event would start another list, which slows them all.
    const inventory = await repeatDuring(read, RENEW_EVERY_MS, renew);
    const listMs = performance.now() - fromMs;
    const due = line.next(laggardsIn(inventory), services.now());
    const pauseMs = Math.max(MIN_PAUSE_MS, PAUSE_PER_LIST * listMs);
    const staysOn = due && services.remainingMs() > pauseMs + listMs + TIME_TO_LEAVE_MS;
    await services.publish(due?.map(({ event }) => event) ?? []);
    await renew(pauseMs + listMs);
    if (!staysOn) return;
    await sleep(pauseMs);
  }
}
