import { randomBytes } from "node:crypto";
import pRetry from "p-retry";
import type { KubeClient } from "../../clients/kube/client.ts";
import type { Connection } from "../../clients/kube/connection.ts";
import { isRefusal, Refused } from "../../clients/kube/errors.ts";
import { readInfo } from "../../clients/manager/info.ts";
import { readJob } from "../../clients/manager/jobs.ts";
import { answerAt } from "../../controllers/logs/answer.ts";
import { type AnswerTo, answers, NotOfTheJob, type Question } from "../../controllers/logs/protocol.ts";
import { hashOf, LOG_REQUEST_LIFETIME_MS, logRequests } from "../../model/api/berth.ts";
import { holds } from "../../model/api/conditions.ts";
import type { Workload } from "../../model/api/workload.ts";
import { jobNameOf, owns } from "../../model/jobs/job.ts";
import { kindNamed } from "../../model/jobs/kinds.ts";
import { isIn, targetCluster } from "../../model/workload/phase.ts";
import { connectToApi } from "./api.ts";

const WITH_NEW_REQUESTS = { retries: 3, minTimeout: 1200, factor: 1 };

/** The API did not accept the LogRequest. */
class RequestRejected extends Error {}

/** A reservation that is stopped before its admission never had any. */
export const mayHavePods = (workload: Workload): boolean =>
  isIn(workload, "Starting", "Running", "Finished") || (isIn(workload, "Stopping") && holds(workload, "Admitted"));

interface OpenRequest {
  readonly api: Connection;
  readonly request: string;
  readonly key: string;
  readonly renewAtMs: number;
}

/** Asks about one Workload's pods, wherever they are, with one LogRequest for many questions. Call `close` after it. */
export class PodReader {
  readonly #manager: KubeClient;
  readonly #workload: Workload;
  #open: OpenRequest | undefined;

  constructor(manager: KubeClient, workload: Workload) {
    this.#manager = manager;
    this.#workload = workload;
  }

  /** One question at a time. Throws NotOfTheJob for a pod or container that the job does not have, or no longer has. */
  async ask<Q extends Question>(question: Q): Promise<AnswerTo<Q>> {
    const answer = await (this.#workload.status?.clusterName ? this.#fromWorker(question) : this.#here(question));
    return answers[question.want].parse(answer) as AnswerTo<Q>;
  }

  /** It never fails: the sweep deletes a request that is left. */
  async close(): Promise<void> {
    const name = this.#open?.request;
    this.#open = undefined;
    const { namespace } = this.#workload.metadata;
    if (name) await this.#manager.delete(logRequests, { namespace, name }).catch(() => undefined);
  }

  async #here(question: Question): Promise<unknown> {
    const [client, workload] = [this.#manager, this.#workload];
    const hasRunHere = !targetCluster(workload) && mayHavePods(workload);
    if (!hasRunHere && question.want === "pods") return { pods: [], podCount: 0, events: [] };
    const { namespace = "", uid: workloadUid } = workload.metadata;
    const named = jobNameOf(workload);
    const kind = named && kindNamed(named.kind);
    const found = kind && (await readJob(client, kind, { namespace, name: named.name }));
    const job = found && owns(found, workload) ? found : undefined;
    return answerAt({ client, namespace, workloadUid, job }, question);
  }

  async #fromWorker(question: Question): Promise<unknown> {
    const { namespace, name: workload } = this.#workload.metadata;
    const ask = async () => {
      const { api, request, key } = await this.#currentRequest();
      const body = { namespace, workload, request, key, question };
      const { text } = await api.call("POST", "/logs", { body }).catch(async (error) => {
        if (!(error instanceof Refused)) throw error;
        if (error.status === 404) throw new NotOfTheJob(error.explanation);
        if (error.status !== 403) throw new Error(error.explanation, { cause: error });
        await this.close();
        throw new RequestRejected(error.explanation, { cause: error });
      });
      return JSON.parse(text);
    };
    return pRetry(ask, { ...WITH_NEW_REQUESTS, shouldRetry: ({ error }) => error instanceof RequestRejected });
  }

  async #currentRequest(): Promise<OpenRequest> {
    if (this.#open && Date.now() < this.#open.renewAtMs) return this.#open;
    await this.close();
    const info = await readInfo(this.#manager);
    if (!info) throw new Error("Berth is not deployed on this cluster, so nothing can fetch a worker's logs.");
    const { namespace, uid: workloadUid } = this.#workload.metadata;
    const key = randomBytes(32).toString("base64url");
    const draft = { metadata: { namespace, generateName: "logs-" }, spec: { workloadUid, keyHash: hashOf(key) } };
    const made = await this.#manager.create(logRequests, draft).catch((error) => {
      if (!isRefusal(error, 403)) throw error;
      const needs = "the ClusterRole berth-logs, which is part of edit, and the right to get pods/log";
      throw new Error(`You may not read logs in ${namespace}. That takes ${needs}.`, { cause: error });
    });
    const renewAtMs = Date.now() + LOG_REQUEST_LIFETIME_MS / 2;
    this.#open = { api: connectToApi(info), request: made.metadata.name, key, renewAtMs };
    return this.#open;
  }
}
