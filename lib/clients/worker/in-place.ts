import { setTimeout as sleep } from "node:timers/promises";
import { mutatingWebhooks, validatingWebhooks } from "../../model/api/admission-registration.ts";
import { MARK } from "../../model/api/names.ts";
import type { Owner } from "../../model/copies/copy.ts";
import { inPlaceHookName } from "../../model/webhooks/change-hook.ts";
import { ignoring } from "../kube/errors.ts";
import { releasePods } from "../manager/pods.ts";
import type { Worker } from "./connect.ts";

/** An API server goes on calling a webhook for a moment after its deletion. */
const UNLOAD_MS = 1000;

/** Says whether there were any. */
export async function deleteInPlaceHooks({ client, name: cluster }: Worker, owner: Owner): Promise<boolean> {
  const key = { name: inPlaceHookName(owner, cluster) };
  let hadAny = false;
  for (const type of [mutatingWebhooks, validatingWebhooks]) {
    if (!(await ignoring([403], client.getMetadata(type, key)))) continue;
    hadAny = true;
    await client.delete(type, key);
  }
  return hadAny;
}

/** Leaves the pods that were made on a worker neither gated nor undeletable. They run without a queue from then on. */
export async function endInPlace(worker: Worker, owner: Owner): Promise<void> {
  if (worker.record?.spec.isManager) return;
  if (await deleteInPlaceHooks(worker, owner)) await sleep(UNLOAD_MS);
  await releasePods(worker.client, `${MARK.manager}=${owner.managerUid}`);
}
