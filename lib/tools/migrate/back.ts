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
import { type Finding, gravestFirst, type Progress } from "./finding.ts";
import { handBackWorkloads, obstacles } from "./hand-back.ts";
import { hold, letGo, POLICY_LOAD_MS } from "./hold.ts";
import { readInstallation, signOfKueue } from "./installation.ts";
import { readObjects, readWork } from "./survey.ts";

export const checkReturn = async (access: ManagerAccess): Promise<Finding[]> =>
  gravestFirst(obstacles(await readWork(access), await readObjects(access)));

/** It comes before the copies that stay lose their stamps, by which it knows them. */
async function leaveWorkers(access: ManagerAccess, tell: Progress): Promise<void> {
  for (const note of await clearWorkers(access)) tell(note);
}

async function prepareWorkloads(access: ManagerAccess, tell: Progress): Promise<void> {
  await hold(access, "back");
  const work = await readWork(access);
  const late = [...obstacles(work, await readObjects(access))].find(({ effect }) => effect === "Blocks");
  if (late) {
    await letGo(access);
    throw new Error(`${late.object} has started meanwhile, so Berth carries on. ${late.message}`);
  }
  await leaveWorkers(access, tell);
  await prunePolicies(access.manager);
  await sleep(POLICY_LOAD_MS);
  await retrying(
    () => Number.POSITIVE_INFINITY,
    async () => handBackWorkloads(access, await readWork(access)),
  );
  tell("The Workloads are ready for Kueue.");
}

async function takeBerthOff(access: ManagerAccess): Promise<void> {
  const { manager, parameters } = access;
  await deleteWebhooks(access);
  await prunePolicies(manager);
  await manager.delete(secrets, { namespace: parameters.namespace, name: KEYS_SECRET });
}

/** Returns a manager to Kueue. After an interruption at any point, running it again finishes the move. */
export async function moveBack(access: ManagerAccess, tell: Progress): Promise<void> {
  if (!(await readControl(access)))
    throw new Error("Berth has never served this manager, so there is nothing to return.");
  const before = await readInstallation(access);
  // Once any of Kueue's webhooks is back the Workloads are ready, and could not be written without Kueue anyway.
  const isRunning = (await signOfKueue(access)) !== undefined;
  if (before.callers.length || isRunning) {
    await hold(access, "back");
    await leaveWorkers(access, tell);
  } else await prepareWorkloads(access, tell);
  if (isRunning) await handAllFieldsToKueue(access.manager);

  const backup = await readBackup(access);
  if (backup) await restoreApi(access, backup);
  else if (!before.callers.length || before.crds.every(isBerths)) {
    const install = "Install Kueue with `kubectl apply --server-side --force-conflicts`";
    return tell(`Berth stands by. ${install}, then run this again to take Berth's webhooks off.`);
  }
  await takeBerthOff(access);
  tell("Kueue's CRDs and webhooks are in place, and Berth's webhooks and policies are off.");
  const scaled = backup ? await restoreReplicas(access, backup) : [];
  await letGo(access, { stack: NO_STACK });
  await access.manager.delete(configMaps, INFO_CONFIG_MAP);
  await deleteBackup(access);
  tell(scaled.length ? `Scaled Deployment ${scaled.join(", ")} up again.` : "Start Kueue, unless it runs already.");
  tell("Berth's stack does nothing here any more. Delete it with `serverless remove`.");
}
