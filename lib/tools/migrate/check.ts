import { all } from "../../clients/async.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { crdName } from "../../controllers/deploy-crds/crd.ts";
import { isBerths } from "../../controllers/deploy-crds/preflight.ts";
import { workloads } from "../../model/api/workload.ts";
import { inConfiguration, inObjects, inWork } from "./differences.ts";
import { blocks, bySeverity, differs, type Finding } from "./finding.ts";
import {
  holdsOlderVersions,
  type Installation,
  readInstallation,
  signOfKueue,
  storesCurrentVersion,
} from "./installation.ts";
import { readKueueConfiguration, readObjects, readWork } from "./survey.ts";

export const CHART_WARNING =
  "Do not uninstall Kueue's chart or delete its manifests: that deletes the CRDs, and with them every queue and Workload.";

export interface Move extends ManagerAccess {
  /** Whether a stack is deployed on the manager. */
  readonly isDeployed: boolean;
}

/** Before a stack is deployed, only Kueue's configuration says under which origin the copies are. */
export async function withKueuesOrigin(move: Move): Promise<Move> {
  const origin = move.isDeployed ? undefined : (await readKueueConfiguration(move)).multiKueue.origin;
  return origin ? { ...move, parameters: { ...move.parameters, origin } } : move;
}

function* inCrds({ crds }: Installation, isRunning: boolean): Generator<Finding> {
  for (const crd of crds) {
    const object = `CRD ${crd.metadata.name}`;
    if (!storesCurrentVersion(crd))
      yield blocks(object, `It does not store ${workloads.version}. Upgrade Kueue to a release that does.`);
    else if (holdsOlderVersions(crd) && crd.spec.conversion?.strategy === "Webhook" && !isRunning)
      yield blocks(object, "It may hold objects in an older version, which only Kueue converts. Start Kueue again.");
  }
}

function* inInstallation({ callers, deployments, crds }: Installation, isRunning: boolean): Generator<Finding> {
  for (const { kind, object } of callers.filter((each) => each.kind === "APIService"))
    yield differs(`${kind} ${object.metadata.name}`, "It goes. `berth get jobs` shows each job's position instead.");
  if (isRunning && !deployments.length)
    yield differs("Kueue", "It runs, but not from a Deployment in this namespace, so you will have to stop it.");
  if (crds.every(isBerths)) return;
  yield differs("Kueue", "Its metrics endpoint goes. `berth metrics` serves those of the queues under the same names.");
  yield differs("Kueue", CHART_WARNING);
}

/** What would keep this cluster from moving to Berth, stop working, or work differently. It writes nothing. */
export async function checkMove(move: Move): Promise<Finding[]> {
  const installation = await readInstallation(move);
  if (!installation.crds.some(({ metadata }) => metadata.name === crdName(workloads)))
    throw new Error("This cluster has no Workload CRD, so there is nothing to move from Kueue. Just deploy Berth.");
  const isRunning = (await signOfKueue(move)) !== undefined;
  const unreadable = [...inCrds(installation, isRunning)];
  if (unreadable.length) return unreadable;
  const [configuration, objects] = await all([readKueueConfiguration(move), readObjects(move)]);
  const work = await readWork(move);
  return bySeverity([
    ...inConfiguration(configuration, move.isDeployed ? move.parameters.origin : undefined),
    ...inObjects(objects, work),
    ...inWork(work, configuration.configuration),
    ...inInstallation(installation, isRunning),
  ]);
}
