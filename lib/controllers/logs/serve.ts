import { setTimeout as sleep } from "node:timers/promises";
import { cameFrom } from "../../clients/kube/errors.ts";
import { HttpError } from "../../clients/lambda/on-request.ts";
import { ownerOf } from "../../clients/manager/control.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { reachableWorker, type Worker } from "../../clients/worker/connect.ts";
import { copyNameOn } from "../../clients/worker/copies.ts";
import { logRequests, opens } from "../../model/api/berth.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { isOurs, stampOn } from "../../model/copies/copy.ts";
import { type Job, jobNameOf } from "../../model/jobs/job.ts";
import { kindNamed, resourceOf } from "../../model/jobs/kinds.ts";
import { LOG_POLICY_NAME } from "../../model/webhooks/log-policy.ts";
import { answerAt } from "./answer.ts";
import { guardedSinceMs } from "./policy.ts";
import { type Inquiry, NotOfTheJob } from "./protocol.ts";

/** A client makes four requests, 1.2 s apart. With this pause, the last is late enough for a policy that has just changed. */
const TOO_EARLY_PAUSE_MS = 1000;

/** Someone without a good key learns nothing, not even whether the request exists. */
async function authorise(access: ManagerAccess, { namespace, key, ...names }: Inquiry): Promise<Workload> {
  const { manager } = access;
  const request = await manager.get(logRequests, { namespace, name: names.request });
  if (!request || !opens(key, request, Date.now())) throw new HttpError(403, "No current LogRequest has this key.");

  const sinceMs = await guardedSinceMs(access);
  if (sinceMs === undefined) {
    const fault = `The ValidatingAdmissionPolicy ${LOG_POLICY_NAME} or its binding is missing or altered`;
    throw new HttpError(412, `${fault}, so no logs are served. Deploy Berth again.`);
  }
  if (!(Date.parse(request.metadata.creationTimestamp ?? "") >= sinceMs)) {
    await sleep(TOO_EARLY_PAUSE_MS);
    throw new HttpError(403, "The LogRequest is older than the policy that checks it. Make another.");
  }

  const workload = await manager.get(workloads, { namespace, name: names.workload });
  if (workload?.metadata.uid !== request.spec.workloadUid) throw new HttpError(404, "The job's Workload is gone.");
  return workload;
}

async function readOwnCopy(access: ManagerAccess, worker: Worker, workload: Workload): Promise<Job | undefined> {
  const job = jobNameOf(workload);
  const kind = job && kindNamed(job.kind);
  if (!kind) return undefined;
  const object = await worker.client.get(resourceOf(kind), {
    namespace: workload.metadata.namespace,
    name: copyNameOn(worker, job.name),
  });
  const isOwn =
    object && isOurs(await ownerOf(access), object) && stampOn(object).workloadUid === workload.metadata.uid;
  return isOwn ? { kind, object } : undefined;
}

/** Answers a question about one Workload's pods from the worker that it claims, in its own namespace alone. */
export async function serveInquiry(access: ManagerAccess, inquiry: Inquiry): Promise<object> {
  const workload = await authorise(access, inquiry);
  const cluster = workload.status?.clusterName;
  if (!cluster) throw new HttpError(404, "The job is on no worker now.");
  const worker = await reachableWorker(access, cluster);
  if (worker.kind === "unusable") throw new HttpError(502, `Berth cannot reach ${cluster} (${worker.reason}).`);
  try {
    const job = await readOwnCopy(access, worker, workload);
    const site = { client: worker.client, namespace: inquiry.namespace, workloadUid: workload.metadata.uid, job };
    return { cluster, ...(await answerAt(site, inquiry.question)) };
  } catch (error) {
    if (error instanceof NotOfTheJob) throw new HttpError(404, error.message);
    throw cameFrom(error, cluster) ? new HttpError(502, error.message) : error;
  }
}
