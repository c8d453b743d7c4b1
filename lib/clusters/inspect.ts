import * as z from "zod";
import type { NodeShape } from "../api/berth/worker-cluster.ts";
import { nodes, type Pod, pods } from "../api/core.ts";
import { KUEUE } from "../api/names.ts";
import { isHeld, type Protocol } from "../dispatch/copy.ts";
import { isOurs, type Owner, stampOn } from "../dispatch/stamp.ts";
import type { Job } from "../jobs/job.ts";
import { kindName } from "../jobs/job-kind.ts";
import { batchJob } from "../jobs/kinds/batch-job.ts";
import { JOB_KINDS, resourceOf } from "../jobs/kinds.ts";
import type { KubeClient } from "../kube/client.ts";
import { ignoring, isRefusal } from "../kube/errors.ts";
import { all } from "../runtime/parallel.ts";
import { nodeShapes } from "./capacity.ts";
import type { Worker } from "./connect.ts";
import { readProtocol } from "./protocol.ts";

/** What a worker says of itself in answer to the cheapest requests. */
export interface Liveness {
  readonly kubernetesVersion: string;
  /** The worker's own clock, to the second. */
  readonly clockMs: number;
}

/** What a worker runs for Berth. */
export interface Inventory {
  readonly protocol: Protocol;
  readonly jobKinds: readonly string[];
  /** Those that this manager made for this worker. */
  readonly copies: readonly Job[];
  readonly activeJobs: number;
}

/** A worker's room. Both parts are undefined if Berth may not read them. */
export interface Survey {
  readonly nodeShapes: NodeShape[] | undefined;
  /** Those that have not ended. */
  readonly pods: readonly Pod[] | undefined;
}

const LIVENESS_DEADLINE_MS = 10_000;
const INVENTORY_DEADLINE_MS = 15_000;
const SURVEY_DEADLINE_MS = 30_000;
const LIVE_PODS = "status.phase!=Succeeded,status.phase!=Failed";
/** That this Job does not exist is an answer which takes Berth's credentials, its rights and the worker's storage. */
const ABSENT_JOB = { namespace: "default", name: "berth-liveness" };
const version = z.object({ gitVersion: z.string() });

export async function readVersion(client: KubeClient): Promise<Liveness> {
  const { text, date } = await client.connection.call("GET", "/version");
  return { kubernetesVersion: version.parse(JSON.parse(text)).gitVersion, clockMs: Date.parse(date) || Date.now() };
}

/** Costs the same however much the worker holds. Throws unless it answers and lets Berth read jobs. */
export async function checkLiveness(worker: Worker): Promise<Liveness> {
  const client = worker.client.with({ deadlineMs: LIVENESS_DEADLINE_MS });
  const [liveness] = await all([readVersion(client), client.getMetadata(batchJob, ABSENT_JOB)]);
  return liveness;
}

/**
 * The jobs of this origin, and the kinds that the worker serves and lets Berth read. With `skipsBroken`, an operator's
 * kind that the worker fails to list, as when its conversion webhook is down, counts as not served.
 * The result is not complete if there may be copies that it does not show.
 */
export async function listCopies({ client }: Worker, { origin }: Owner, skipsBroken = false) {
  const labelSelector = `${KUEUE.origin}=${origin}`;
  const jobKinds: string[] = [];
  const copies: Job[] = [];
  let isComplete = true;
  const listings = JOB_KINDS.map((kind) =>
    client.list(resourceOf(kind), { labelSelector, withinMs: INVENTORY_DEADLINE_MS }).catch((error: unknown) => {
      if (isRefusal(error, 403) || (isRefusal(error, 500) && skipsBroken && kind !== batchJob)) isComplete = false;
      else if (!isRefusal(error, 404)) throw error;
    }),
  );
  for (const [index, listing] of (await all(listings)).entries()) {
    const kind = JOB_KINDS[index];
    if (!kind || !listing) continue;
    jobKinds.push(kindName(kind));
    for (const object of listing.items) copies.push({ kind, object });
    if (listing.unreadable.length) isComplete = false;
  }
  return { jobKinds, copies, isComplete };
}

/** One that returns after an outage must show all its copies, since some may have been replaced. */
export async function takeInventory(worker: Worker, owner: Owner, isReturning: boolean): Promise<Inventory> {
  const [protocol, jobs] = await all([readProtocol(worker), listCopies(worker, owner, !isReturning)]);
  if (!jobs.jobKinds.length) throw new Error("Its credentials may not list jobs. Grant them Berth's worker role.");
  const copies = jobs.copies.filter(({ object }) => isOurs(owner, object) && stampOn(object).cluster === worker.name);
  const activeJobs = copies.filter((copy) => !isHeld(copy) && !copy.kind.outcome(copy.object)).length;
  return { protocol, jobKinds: jobs.jobKinds, copies, activeJobs };
}

export async function surveyRoom({ client }: Worker, owner: Owner): Promise<Survey> {
  const withinMs = SURVEY_DEADLINE_MS;
  const [nodeList, podList] = await all([
    ignoring([403], client.list(nodes, { withinMs })),
    ignoring([403], client.list(pods, { fieldSelector: LIVE_PODS, withinMs })),
  ]);
  const shapes = nodeList && podList && nodeShapes(nodeList.items, podList.items, owner.managerUid);
  return { nodeShapes: shapes, pods: podList?.items };
}
