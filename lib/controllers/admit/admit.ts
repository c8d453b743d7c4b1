import { randomUUID } from "node:crypto";
import { awaitCommit } from "../../clients/kube/pending-write.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { log, type Services } from "../../clients/services.ts";
import type { Detail } from "../../model/api/events.ts";
import { displayName } from "../../model/api/meta.ts";
import { fenceInherited } from "./intents.ts";
import { takeLease, type WriterLease } from "./lease.ts";
import { AdmissionLoop } from "./loop.ts";
import { ManagerView, ViewWatcher } from "./view.ts";

/** Says whether the last decision saw everything. */
async function hold(services: Services, lease: WriterLease, expectsMore: boolean): Promise<boolean> {
  const view = new ManagerView(services);
  const watcher = new ViewWatcher(view);
  let loop: AdmissionLoop | undefined;
  let isDone: boolean;
  try {
    isDone = await lease.keepDuring(async () => {
      const unfenced = await fenceInherited(services.manager, lease.storedIntents);
      await view.load();
      for (const { kind, metadata, problem } of view.unreadable)
        log.warn("Passed over", { kind, name: displayName(metadata), problem });
      loop = new AdmissionLoop(services, lease, view, watcher, unfenced);
      return loop.run(expectsMore);
    });
  } finally {
    await watcher.close();
    await retrying(services.remainingMs, () => lease.release(loop?.intents));
  }
  // Invocations that found the Lease held have left their changes to this one, so it reads again after letting go.
  const sawEverything = isDone && !watcher.hasChanged && !(await view.isStale());
  view.keep();
  return sawEverything;
}

/** Reserves quota, preempts, ranks clusters and writes queue status, as the one writer on the manager. */
export async function admit(services: Services, { after, patient = false }: Detail<"AdmissionDue">): Promise<void> {
  const identity = randomUUID();
  await retrying(services.remainingMs, () => awaitCommit(services.manager, after));
  const sawEverything = await retrying(services.remainingMs, async () => {
    const lease = await takeLease(services, identity, patient);
    return lease ? hold(services, lease, !patient) : true;
  });
  if (!sawEverything) await services.publish([{ type: "AdmissionDue" }]);
}
