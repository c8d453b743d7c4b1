import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { type After, commit } from "../../clients/manager/commit.ts";
import { recentProvisioningChecks } from "../../clients/manager/provisioning.ts";
import { readFlavors, readRoute } from "../../clients/manager/queues.ts";
import type { Services } from "../../clients/services.ts";
import { homeClient } from "../../clients/services.ts";
import type { JobOnWorker } from "../../clients/worker/copies.ts";
import { formatDuration } from "../../model/api/duration.ts";
import { MANAGER } from "../../model/api/names.ts";
import { provisioningRequests } from "../../model/api/provisioning.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { type Owner, protocolOf } from "../../model/copies/copy.ts";
import type { Job } from "../../model/jobs/job.ts";
import { asAdmitted } from "../../model/jobs/pod-additions.ts";
import { startTimeoutMs } from "../../model/jobs/route.ts";
import { type Answer, answerIn, consumedBy, consumesRequest, withAnswers } from "../../model/provisioning/answer.ts";
import type { ProvisioningCheck } from "../../model/provisioning/check.ts";
import { isIn } from "../../model/workload/phase.ts";
import { admittedIfReady } from "../../model/workload/transitions.ts";
import { describeCluster, requestNodes, type Site, withdrawRequests } from "./requests.ts";

// The provisioning check is part of a start: on a worker it comes between the held copy and the claim.

/** A job that goes to a worker has the MultiKueue check too. Without another, provisioning costs it no request. */
export const hasOtherChecks = ({ status }: Workload): boolean =>
  (status?.admissionChecks?.length ?? 0) > (status?.clusterName || status?.nominatedClusterNames?.length ? 1 : 0);

/** Its provisioning checks that are Pending. */
export async function dueProvisioning({ manager }: Services, workload: Workload): Promise<ProvisioningCheck[]> {
  if (!isIn(workload, "Reserved") || !hasOtherChecks(workload)) return [];
  const isPending = ({ name }: ProvisioningCheck) =>
    workload.status?.admissionChecks?.some((each) => each.name === name && each.state === "Pending");
  return (await recentProvisioningChecks(manager)).filter(isPending);
}

export const passedWith = (checks: readonly ProvisioningCheck[], message: string): Answer[] =>
  checks.map(({ name }) => ({ kind: "ready", check: name, message }));

/** The Workload as it is once Berth has seen what became of the requests that its Ready checks rest on. */
export async function withLateAnswers(services: Services, client: KubeClient, workload: Workload): Promise<Workload> {
  if (!consumesRequest(workload)) return workload;
  const { metadata, status } = workload;
  const checks = await recentProvisioningChecks(services.manager);
  const answers = (status?.admissionChecks ?? []).map(async (state) => {
    const [name, config] = [consumedBy(state), checks.find((each) => each.name === state.name)?.config];
    if (!name || !config) return [];
    const request = await ignoring([403], client.get(provisioningRequests, { namespace: metadata.namespace, name }));
    const asked = { check: state.name, config, podSets: [], where: describeCluster(status?.clusterName ?? MANAGER) };
    const answer = request && answerIn(request, asked, !isIn(workload, "Reserved"));
    return answer?.kind === "failed" || answer?.kind === "revoked" ? [answer] : [];
  });
  return withAnswers(workload, (await all(answers)).flat(), services.now());
}

/** For a job that runs where it was made. On a worker, `parent` stands for the Workload. Throws a Contradiction. */
export async function provisionInPlace(
  { services, owner }: { readonly services: Services; readonly owner: Owner },
  job: Job,
  workload: Workload,
  checks: readonly ProvisioningCheck[],
  parent: Site["parent"] = { type: job.kind, object: job.object },
): Promise<After> {
  const { manager, home } = services;
  const client = homeClient(services);
  const late = await withLateAnswers(services, client, workload);
  const admitted = { ...job, object: asAdmitted(job, workload, await readFlavors(manager, workload)) };
  const site = {
    client,
    owner,
    cluster: home?.name ?? MANAGER,
    admitted,
    parent: home ? parent : { type: workloads, object: workload },
  };
  const answers = await requestNodes(site, workload, checks);
  const nowMs = services.now();
  const saved = await commit(services, workload, admittedIfReady(withAnswers(late, answers, nowMs), nowMs));
  return isIn(saved, "Reserved") ? "done" : "again";
}

/** What a worker that holds the copy says about its nodes. Only `provisioned` makes a check Ready, in the claim's write. */
export type Provision =
  | { readonly kind: "provisioned"; readonly answers: readonly Answer[] }
  | { readonly kind: "provisioning"; readonly answers: readonly Answer[] }
  | { readonly kind: "refused"; readonly why: string; readonly failure?: Answer | undefined };

/** A worker is waited for without limit only if no other is nominated after it. */
async function patienceMs({ services, worker, key }: JobOnWorker, workload: Workload): Promise<number> {
  if (workload.status?.nominatedClusterNames?.at(-1) === worker.name) return Number.POSITIVE_INFINITY;
  const route = await readRoute(services.manager, key.namespace ?? "", workload.spec.queueName);
  return startTimeoutMs(workload, route, services.parameters.startTimeout) || Number.POSITIVE_INFINITY;
}

export async function provisionOnWorker(
  at: JobOnWorker,
  copy: Job,
  workload: Workload,
  checks: readonly ProvisioningCheck[],
): Promise<Provision> {
  if (!checks.length) return { kind: "provisioned", answers: [] };
  const { client, name: cluster } = at.worker;
  const offer = protocolOf(copy) === "Kueue" ? await client.get(workloads, workload.metadata) : undefined;
  if (offer && consumesRequest(offer))
    return { kind: "provisioned", answers: passedWith(checks, `The Kueue on ${cluster} has made its own request.`) };

  const site = { client, owner: at.owner, cluster, admitted: copy, parent: { type: copy.kind, object: copy.object } };
  const answers = await requestNodes(site, workload, checks);
  const bad = answers.find(({ kind }) => kind !== "ready" && kind !== "pending");
  if (bad) return { kind: "refused", why: bad.message, failure: bad.kind === "unavailable" ? undefined : bad };
  const pending = answers.filter((each) => each.kind === "pending");
  if (!pending.length) return { kind: "provisioned", answers };
  const limitMs = await patienceMs(at, workload);
  const late = pending.find(({ sinceMs }) => sinceMs && at.services.now() >= sinceMs + limitMs);
  if (late)
    return { kind: "refused", why: `Its nodes did not come within ${formatDuration(limitMs)}. ${late.message}` };
  const waiting = answers.map(({ check, message }): Answer => ({ kind: "pending", check, message }));
  return { kind: "provisioning", answers: waiting };
}

/** Goes before the write that ends the reservation, so that an invocation which dies between the two leaves nothing. */
export async function releaseNodes(client: KubeClient, workload: Workload): Promise<void> {
  if (hasOtherChecks(workload)) await withdrawRequests(client, workload);
}
