import { inParallel } from "../../clients/async.ts";
import { save } from "../../clients/kube/save.ts";
import { commitQuietly } from "../../clients/manager/commit.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { holds } from "../../model/api/conditions.ts";
import { displayName, isBeingDeleted } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { stampFor } from "../../model/copies/copy.ts";
import { prebuiltWorkloadOf } from "../../model/jobs/job.ts";
import { needsNoLocalQueue } from "../../model/jobs/route.ts";
import { isIn, phaseOf } from "../../model/workload/phase.ts";
import { withoutStoredState } from "../../model/workload/stored-state.ts";
import { handFieldsToKueue } from "./field-owners.ts";
import { blocks, differs, type Finding } from "./finding.ts";
import { placementOf, unreserved } from "./placement.ts";
import { annotateRemotes, deleteRemotes, type Remote } from "./remotes.ts";
import type { Objects, Work } from "./survey.ts";
import { WORKLOADS_AT_ONCE } from "./take-over.ts";

const offerIn = (remotes: readonly Remote[]) => remotes.find((each) => each.role === "offer")?.object;

/** MultiKueue deletes a remote Workload whose spec is not the manager's, and these parts cannot be made to agree. */
function whyKueueWouldRestart(workload: Workload, own: readonly Remote[]): string | undefined {
  const offer = offerIn(own);
  const copy = own.find(({ role }) => role === "copy")?.object;
  if (copy && !prebuiltWorkloadOf(copy)) return "which is a plain worker, and MultiKueue needs Kueue there";
  const phase = phaseOf(workload);
  const isCutShort = phase.name === "Stopping" && phase.cause.code !== "Ended";
  if (!offer || !copy || isBeingDeleted(copy) || !holds(offer, "Admitted") || isCutShort)
    return "where it is just starting or stopping";
  if (offer.spec.maximumExecutionTimeSeconds !== workload.spec.maximumExecutionTimeSeconds)
    return "under a time limit that the worker does not know";
  const isPartial = offer.spec.podSets.some(({ count }, at) => count !== workload.spec.podSets[at]?.count);
  return isPartial ? "with fewer pods than it asked for" : undefined;
}

/** The jobs that must finish before Kueue can have the manager back, and the workers that Kueue cannot use. */
export function* obstacles(work: Work, { queues, namespaceQueues }: Objects): Generator<Finding> {
  const projected = new Set(queues.items.filter(needsNoLocalQueue).map(({ metadata }) => metadata.name));
  const local = new Set(namespaceQueues.items.map(({ metadata }) => displayName(metadata)));
  for (const workload of work.workloads.items.filter((each) => !isIn(each, "Finished"))) {
    const object = `Workload ${displayName(workload.metadata)}`;
    const queue = { namespace: workload.metadata.namespace, name: workload.spec.queueName ?? "" };
    if (projected.has(queue.name) && !local.has(displayName(queue)))
      yield blocks(
        object,
        `It must finish first: it is in a Volcano Queue, and Kueue needs a LocalQueue ${displayName(queue)}.`,
      );
    const placement = placementOf(workload, work, "Berth");
    if (placement.kind !== "unknown" && placement.kind !== "placed") continue;
    const why =
      placement.kind === "placed" ? whyKueueWouldRestart(workload, placement.own) : "which cannot be read from here";
    if (why) yield blocks(object, `It must finish first: it is on ${placement.cluster}, ${why}.`);
  }
  for (const { name, record } of work.remotes.reached) {
    if (record?.status?.protocol === "Plain")
      yield differs(`MultiKueueCluster ${name}`, "It gets no more jobs until Kueue is installed there.");
    if (record?.spec.eks) yield differs(`MultiKueueCluster ${name}`, "Kueue needs a kubeconfig for it.");
  }
}

async function handBack({ manager }: ManagerAccess, work: Work, read: Workload): Promise<void> {
  const placement = placementOf(read, work, "Berth");
  if (placement.kind !== "unknown") await deleteRemotes(placement.leftovers);
  if (isIn(read, "Finished")) return;
  let workload = read;
  const offer = placement.kind === "placed" ? offerIn(placement.own) : undefined;
  if (placement.kind === "placed" && offer) {
    // Berth's offer has the pods as they run, with their flavor's selectors. The manager's Workload takes those on.
    workload = await save(manager, workloads, read, { ...read, spec: { ...read.spec, podSets: offer.spec.podSets } });
    // MultiKueue passes a new priority on only if it comes from a class.
    const { priority, priorityClassRef } = read.spec;
    const worker = placement.own[0]?.worker;
    if (offer.spec.priority !== priority && offer.spec.priorityClassRef?.name === priorityClassRef?.name)
      await worker?.client.patch(workloads, { ...offer.metadata, resourceVersion: "" }, { spec: { priority } });
    const stamp = Object.keys(stampFor(work.owner, read, placement.cluster).annotations);
    await annotateRemotes(placement.own, Object.fromEntries(stamp.map((key) => [key, null])));
  }
  const message = "It had not started when Kueue took over from Berth.";
  const next = placement.kind === "unplaced" ? unreserved(workload, message, Date.now()) : workload;
  workload = await commitQuietly(manager, workload, withoutStoredState(next));
  if (workload.metadata.annotations?.[MARK.job])
    await manager.patch(workloads, workload.metadata, { metadata: { annotations: { [MARK.job]: null } } });
  await handFieldsToKueue(manager, workload.metadata);
}

/** Leaves each Workload in a state that Kueue could have made. Berth's policies and Kueue's webhooks must be off. */
export const handBackWorkloads = (access: ManagerAccess, work: Work): Promise<void> =>
  inParallel(work.workloads.items, WORKLOADS_AT_ONCE, (workload) => handBack(access, work, workload));
