import { pollUntil } from "../../clients/async.ts";
import { retrying } from "../../clients/kube/retry.ts";
import { readControl } from "../../clients/manager/control.ts";
import { installCrds } from "../../controllers/deploy-crds/install.ts";
import { isBerths } from "../../controllers/deploy-crds/preflight.ts";
import { FIELD_MANAGER } from "../../model/api/names.ts";
import { BACKUP_CONFIG_MAP, saveBackup } from "./backup.ts";
import { CHART_WARNING, type Move } from "./check.ts";
import type { Progress } from "./finding.ts";
import { hold, refuseNewJobs, releaseHold } from "./hold.ts";
import {
  CALLERS,
  deployments,
  holdsOlderVersions,
  type Installation,
  readInstallation,
  rewriteStoredObjects,
  signOfKueue,
} from "./installation.ts";
import { takeOverWorkloads, triggerReconciles } from "./take-over.ts";

const STOP_WITHIN_MS = 120_000;
/** An API server takes a moment to forget a webhook, and until then refuses what that webhook would see. */
const FORGOTTEN_WITHIN_MS = 40_000;

async function stopKueue(move: Move, installation: Installation, progress: Progress): Promise<void> {
  for (const { metadata, spec } of installation.deployments.filter((each) => each.spec.replicas > 0)) {
    await move.manager.patch(deployments, { ...metadata, resourceVersion: "" }, { spec: { replicas: 0 } });
    progress(`Scaled Deployment ${metadata.name} from ${spec.replicas} to 0.`);
  }
  const waitMs = installation.deployments.length ? STOP_WITHIN_MS : 0;
  let sign: string | undefined;
  const hasStopped = async () => {
    sign = await signOfKueue(move);
    return sign === undefined;
  };
  if (await pollUntil(waitMs, hasStopped)) return;
  throw new Error(`Kueue is still running: ${sign}. Stop it, and run this again. Berth stands by until then.`);
}

/** Kueue's webhooks stay until Kueue has stopped, and Berth stands by until the last step, so never do both admit. */
async function takeFromKueue(move: Move, installation: Installation, progress: Progress): Promise<void> {
  const { manager } = move;
  await hold(move, "apply");
  await saveBackup(move, installation);
  progress(`Saved Kueue's CRDs, webhooks and replicas in ConfigMap ${move.parameters.namespace}/${BACKUP_CONFIG_MAP}.`);
  for (const crd of installation.crds.filter(holdsOlderVersions))
    progress(`Stored the ${await rewriteStoredObjects(manager, crd)} objects of ${crd.metadata.name} anew.`);
  await stopKueue(move, installation, progress);

  await installCrds(manager.with({ fieldManager: FIELD_MANAGER }), ["kueue"], { adopt: true });
  progress("Adopted Kueue's CRDs, without their conversion webhook.");
  if (!move.isDeployed) await refuseNewJobs(move);
  for (const { kind, object } of installation.callers) {
    await manager.delete(CALLERS[kind], { name: object.metadata.name });
    progress(`Deleted ${kind} ${object.metadata.name}.`);
  }
  const giveUpAtMs = Date.now() + FORGOTTEN_WITHIN_MS;
  const counts = await retrying(
    () => giveUpAtMs - Date.now(),
    () => takeOverWorkloads(move),
  );
  progress(`Jobs on workers taken over as they run: ${counts.placed + counts.unknown}.`);
  if (counts.unplaced) progress(`Jobs that had not started, and are back in their queue: ${counts.unplaced}.`);
  await releaseHold(move);
}

/** Moves a manager from Kueue to Berth. After an interruption at any point, running it again finishes the move. */
export async function applyMove(move: Move, progress: Progress): Promise<void> {
  const installation = await readInstallation(move);
  const isUnderWay = (await readControl(move))?.data?.migrating !== undefined;
  const isKueues = installation.callers.length > 0 || !installation.crds.every(isBerths);
  if (isKueues || isUnderWay) await takeFromKueue(move, installation, progress);
  if (move.isDeployed) await triggerReconciles(move);
  progress(
    move.isDeployed ? "Berth serves this manager." : "Now deploy Berth. Until then, new queued jobs are refused.",
  );
  progress(CHART_WARNING);
}
