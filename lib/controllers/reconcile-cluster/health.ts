import { ignoring } from "../../clients/kube/errors.ts";
import { saveStatus } from "../../clients/kube/save.ts";
import type { Services } from "../../clients/services.ts";
import type { Liveness, Unusable } from "../../clients/worker/connect.ts";
import { type WorkerCluster, type WorkerClusterStatus, workerClusters } from "../../model/api/berth.ts";
import { conditionOf, type Verdict, withVerdicts } from "../../model/api/conditions.ts";
import { type MultiKueueCluster, multiKueueClusters } from "../../model/api/kueue.ts";
import { toTimestamp } from "../../model/api/meta.ts";
import { mergeNodes } from "../../scheduling/nodes/merge-nodes.ts";
import type { Inventory, Survey } from "./inspect.ts";
import type { HookState } from "./worker-hook.ts";

/** A request that a live worker did not answer well. What it would have told stays as last known. */
export interface Missed {
  readonly problem: string;
  readonly retryAfterMs: number;
}

export const isMissed = (result: object | undefined): result is Missed => result !== undefined && "problem" in result;

/** The worker has answered, if only with 429. What is undefined has not been asked, or is still awaited. */
export interface Answered {
  readonly kind: "answered";
  readonly liveness?: Liveness | undefined;
  readonly inventory: Inventory | Missed;
  readonly survey?: Survey | Missed | undefined;
  readonly hook?: HookState | undefined;
  readonly inPlace?: Verdict | undefined;
  readonly rights?: Verdict | undefined;
  readonly provisioning?: Verdict | undefined;
}

export type Contact = Answered | Unusable;

/** Whether it has been out of reach, and its copies have not been looked through since. */
export const isReturning = (record: WorkerCluster): boolean =>
  record.status?.lostSince !== undefined || conditionOf(record, "Reachable")?.reason === "Returning";

function reachability(record: WorkerCluster, contact: Contact): Verdict {
  const type = "Reachable";
  if (contact.kind === "unusable") return { type, holds: false, reason: contact.reason, message: contact.message };
  if (!isReturning(record) || !isMissed(contact.inventory))
    return { type, holds: true, reason: "Active", message: "Berth reaches it." };
  const message = `It answers again, and takes new jobs once Berth has listed its copies: ${contact.inventory.problem}`;
  return { type, holds: true, reason: "Returning", message };
}

function hookVerdict(hook: HookState): Verdict {
  if (hook.mode === "Hook")
    return { type: "Hooked", holds: true, reason: "ProbePassed", message: "It reports changes as they happen." };
  return { type: "Hooked", holds: false, reason: hook.reason, message: hook.message };
}

function surveyVerdict({ inventory, survey }: Answered): Verdict | undefined {
  const missed = [survey, inventory].find(isMissed);
  if (missed) return { type: "Surveyed", holds: false, reason: "SurveyFailed", message: missed.problem };
  return survey && { type: "Surveyed", holds: true, reason: "Surveyed", message: "Its nodes and pods were read." };
}

/** Undefined where it says nothing, so that a worker without an autoscaler has no such condition. */
function poolsVerdict(record: WorkerCluster, { survey }: Answered): Verdict | undefined {
  const growth = isMissed(survey) ? undefined : survey?.growth;
  const type = "PoolsReadable";
  const kinds = growth?.forbidden.map(({ plural, group }) => `${plural}.${group}`).join(" and ");
  if (kinds)
    return {
      type,
      holds: false,
      reason: "RightsMissing",
      message: `Berth lacks "list" on ${kinds}, to see what Karpenter may add.`,
    };
  const message = "Berth may read what its autoscaler writes.";
  return growth && conditionOf(record, type) && { type, holds: true, reason: "RightsGranted", message };
}

function statusAfter(record: WorkerCluster, contact: Contact, nowMs: number): WorkerClusterStatus {
  const { status } = record;
  const reachable = reachability(record, contact);
  if (contact.kind === "unusable") {
    return {
      ...status,
      conditions: withVerdicts(status?.conditions, [reachable], nowMs),
      lostSince: status?.lostSince ?? toTimestamp(nowMs + 999),
    };
  }
  const { liveness, inventory, survey, hook, rights } = contact;
  const verdicts = [
    reachable,
    hook && hookVerdict(hook),
    surveyVerdict(contact),
    poolsVerdict(record, contact),
    rights,
    contact.provisioning,
    contact.inPlace,
  ].filter((each) => each !== undefined);
  return {
    ...status,
    lostSince: undefined,
    conditions: withVerdicts(status?.conditions, verdicts, nowMs),
    cooldowns: status?.cooldowns?.filter(({ until }) => Date.parse(until) > nowMs),
    ...(hook && { mode: hook.mode }),
    ...(liveness && { kubernetesVersion: liveness.kubernetesVersion }),
    ...(survey &&
      !isMissed(survey) && {
        nodeShapes: survey.room && mergeNodes(survey.room),
        pools: survey.growth?.pools,
        shortages: survey.growth?.shortages,
      }),
    ...(!isMissed(inventory) && {
      protocol: inventory.protocol,
      jobKinds: [...inventory.jobKinds],
      activeJobs: inventory.activeJobs,
    }),
  };
}

/** Writes what a contact showed, on condition of the versions read before it. Gives both objects, and whether anything changed. */
export async function recordContact(
  { manager, now }: Services,
  cluster: MultiKueueCluster | undefined,
  record: WorkerCluster,
  contact: Contact,
) {
  const nowMs = now();
  const reachable = reachability(record, contact);
  const active = { ...reachable, type: "Active", holds: reachable.reason === "Active" };
  const conditions = withVerdicts(cluster?.status?.conditions, [active], nowMs, cluster?.metadata.generation);
  const secret = contact.kind === "answered" && { kubeconfigSecret: cluster?.spec.clusterSource.kubeConfig?.location };
  const status = { ...statusAfter(record, contact, nowMs), ...secret };
  const saved = await saveStatus(manager, workerClusters, record, status);
  const savedCluster =
    cluster && (await ignoring([404], saveStatus(manager, multiKueueClusters, cluster, { conditions })));
  return { cluster: savedCluster, record: saved, changed: saved !== record || savedCluster !== cluster };
}
