import { setTimeout as sleep } from "node:timers/promises";
import { retrying } from "../../clients/kube/retry.ts";
import { readControl } from "../../clients/manager/control.ts";
import { INFO_CONFIG_MAP } from "../../clients/manager/info.ts";
import { KEYS_SECRET } from "../../clients/manager/path-keys.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { clearWorkers } from "../../controllers/deploy-crds/clear-workers.ts";
import { NO_STACK } from "../../controllers/deploy-crds/ownership.ts";
import { isBerths } from "../../controllers/deploy-crds/preflight.ts";
import { deleteWebhooks } from "../../controllers/deploy-crds/remove.ts";
import { prunePolicies } from "../../controllers/deploy-crds/webhooks.ts";
import { configMaps, secrets } from "../../model/api/core.ts";
import { deleteBackup, readBackup, restoreApi, restoreReplicas } from "./backup.ts";
import { handAllFieldsToKueue } from "./field-owners.ts";
import { bySeverity, type Finding, type Progress } from "./finding.ts";
import { handBackWorkloads, obstacles } from "./hand-back.ts";
import { hold, POLICY_LOAD_MS, releaseHold } from "./hold.ts";
import { readInstallation, signOfKueue } from "./installation.ts";
import { readObjects, readWork } from "./survey.ts";

export const checkReturn = async (access: ManagerAccess): Promise<Finding[]> =>
  bySeverity(obstacles(await readWork(access), await readObjects(access)));

/** It comes before the copies that stay lose their stamps, by which it knows them. */
async function leaveWorkers(access: ManagerAccess, progress: Progress): Promise<void> {
  for (const note of await clearWorkers(access)) progress(note);
}

async function prepareWorkloads(access: ManagerAccess, progress: Progress): Promise<void> {
  await hold(access, "back");
  const work = await readWork(access);
  const late = [...obstacles(work, await readObjects(access))].find(({ effect }) => effect === "Blocks");
  if (late) {
    await releaseHold(access);
    throw new Error(`${late.object} has started meanwhile, so Berth carries on. ${late.message}`);
  }
  await leaveWorkers(access, progress);
  await prunePolicies(access.manager);
  await sleep(POLICY_LOAD_MS);
  const handBack = async () => handBackWorkloads(access, await readWork(access));
  await retrying(() => Number.POSITIVE_INFINITY, handBack);
  progress("The Workloads are ready for Kueue.");
}

/** Returns a manager to Kueue. After an interruption at any point, running it again finishes the move. */
export async function moveBack(access: ManagerAccess, progress: Progress): Promise<void> {
  if (!(await readControl(access)))
    throw new Error("Berth has never served this manager, so there is nothing to return.");
  const before = await readInstallation(access);
  // Once any of Kueue's webhooks is back the Workloads are ready, and could not be written without Kueue anyway.
  const isRunning = (await signOfKueue(access)) !== undefined;
  if (before.callers.length || isRunning) {
    await hold(access, "back");
    await leaveWorkers(access, progress);
  } else await prepareWorkloads(access, progress);
  if (isRunning) await handAllFieldsToKueue(access.manager);

  const backup = await readBackup(access);
  if (backup) await restoreApi(access, backup);
  else if (!before.callers.length || before.crds.every(isBerths)) {
    const install = "Install Kueue with `kubectl apply --server-side --force-conflicts`";
    return progress(`Berth stands by. ${install}, then run this again to take Berth's webhooks off.`);
  }
  await deleteWebhooks(access);
  await prunePolicies(access.manager);
  await access.manager.delete(secrets, { namespace: access.parameters.namespace, name: KEYS_SECRET });
  progress("Kueue's CRDs and webhooks are in place, and Berth's webhooks and policies are off.");
  const scaled = backup ? await restoreReplicas(access, backup) : [];
  await releaseHold(access, { stack: NO_STACK });
  await access.manager.delete(configMaps, INFO_CONFIG_MAP);
  await deleteBackup(access);
  progress(scaled.length ? `Scaled Deployment ${scaled.join(", ")} up again.` : "Start Kueue, unless it runs already.");
  progress("Berth's stack does nothing here any more. Delete it with `serverless remove`.");
}
