import { randomBytes } from "node:crypto";
import { onTestFailed, onTestFinished } from "vitest";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { hasEnded, namespaces, pods } from "../../lib/model/api/core.ts";
import {
  admissionChecks,
  clusterQueues,
  localQueues,
  multiKueueConfigs,
  resourceFlavors,
} from "../../lib/model/api/kueue.ts";
import { controllerOf, type Draft, isBeingDeleted, type KubeObject, type Resource } from "../../lib/model/api/meta.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import type { Cluster } from "../../lib/tools/sandbox/clusters/cluster.ts";
import { sharedFleet, type TestFleet } from "./fleet.ts";
import { complaintsSince } from "./function-logs.ts";
import { aJob, type JobRequest, jobs, quotaIn } from "./objects.ts";
import { eventually } from "./wait.ts";

export interface QueueRequest {
  /** The LocalQueue's: "main" unless given. The ClusterQueue is `NAMESPACE-NAME`, and its flavor is `NAMESPACE`. */
  readonly name?: string;
  /** Four CPUs unless given. */
  readonly quota?: Record<string, string>;
  /** To every worker unless given: a list of workers' names, or false to run jobs on the manager. */
  readonly dispatch?: boolean | readonly string[];
  /** Merged into the ClusterQueue's. */
  readonly spec?: object;
  readonly annotations?: Record<string, string>;
  /** False returns without waiting for it to be Active. */
  readonly active?: boolean;
}

export type Scene = Awaited<ReturnType<typeof scene>>;

/**
 * Call it inside a test. It makes a namespace on every cluster, deletes what the test created when the test ends,
 * and prints the functions' recent warnings if it failed. Jobs are named by their name on the manager.
 */
export async function scene(given?: TestFleet) {
  const undo: (() => Promise<void>)[] = [];
  const startedMs = Date.now();
  const fleet = given ?? (await sharedFleet());
  const { manager, workers } = fleet;
  const everywhere = [manager, ...workers];
  const namespace = `t-${randomBytes(4).toString("hex")}`;
  onTestFailed(() => console.error(complaintsSince(fleet.directory, startedMs).join("\n")));
  onTestFinished(async () => {
    for (const step of undo.toReversed()) await step();
  });

  /** Any object, on the manager unless told otherwise. A namespaced one goes into the scene's namespace. */
  async function create<T extends KubeObject>(resource: Resource<T>, draft: Draft, { client } = manager) {
    const metadata = { ...(resource.namespaced && { namespace }), ...draft.metadata };
    const made = await client.create(resource, { ...draft, metadata });
    undo.push(() => client.delete(resource, { name: made.metadata.name, namespace: made.metadata.namespace }));
    return made;
  }

  /** Gives the ClusterQueue's name. Any AdmissionCheck and MultiKueueConfig have the same. */
  async function queue(request: QueueRequest = {}): Promise<string> {
    const { name: local = "main", quota = { cpu: "4" }, dispatch = workers.length > 0, annotations } = request;
    const name = `${namespace}-${local}`;
    if (dispatch) {
      const clusters = dispatch === true ? workers.map((worker) => worker.name) : dispatch;
      const parameters = { apiGroup: KUEUE.group, kind: multiKueueConfigs.kind, name };
      await create(multiKueueConfigs, { metadata: { name }, spec: { clusters } });
      await create(admissionChecks, { metadata: { name }, spec: { controllerName: KUEUE.multiKueue, parameters } });
    }
    const checks = dispatch && { admissionChecksStrategy: { admissionChecks: [{ name }] } };
    const spec = { namespaceSelector: {}, resourceGroups: quotaIn(namespace, quota), ...checks, ...request.spec };
    await create(clusterQueues, { metadata: { name, annotations }, spec });
    await create(localQueues, { metadata: { name: local }, spec: { clusterQueue: name } });
    if (request.active === false) return name;
    await until(`ClusterQueue ${name} is Active`, () => manager.client.get(clusterQueues, { name }), "Active");
    return name;
  }

  const job = (name: string, { client } = manager) => client.get(jobs, { namespace, name });

  /** The Workload of a job of any kind, or the Workload of this name. Undefined if there is none now. */
  async function workload(name: string) {
    const { items } = await manager.client.list(workloads, { namespace });
    return items.find((each) => (controllerOf(each) ?? each.metadata).name === name);
  }

  /** A Job's pods on one cluster that have not ended and are not being deleted. */
  async function livePods(name: string, { client }: Cluster) {
    const { items } = await client.list(pods, { namespace, labelSelector: `batch.kubernetes.io/job-name=${name}` });
    return items.filter((pod) => !hasEnded(pod) && !isBeingDeleted(pod));
  }

  /** The workers that hold a copy of a Job now. */
  async function copies(name: string): Promise<Cluster[]> {
    const found = await Promise.all(workers.map((worker) => job(name, worker)));
    return workers.filter((_, index) => found[index]);
  }

  /** Waits until some cluster has started the Job and has all its pods, and gives that cluster. */
  function running(name: string): Promise<Cluster> {
    return eventually(`Job ${name} runs`, async () => {
      for (const cluster of everywhere) {
        const found = await job(name, cluster);
        if (!found || found.spec.suspend || isBeingDeleted(found)) continue;
        if (cluster !== manager && !found.metadata.labels?.[KUEUE.origin]) continue;
        const left = (found.spec.completions ?? found.spec.parallelism) - (found.status.succeeded ?? 0);
        const wanted = Math.max(1, Math.min(found.spec.parallelism, left));
        if ((await livePods(name, cluster)).length >= wanted) return cluster;
      }
      throw new Error(`its Workload's status is ${JSON.stringify((await workload(name))?.status)}`);
    });
  }

  /** Plays the kubelet on clusters without nodes: waits for the Job to run, then ends its pods, or `count` of them. */
  async function endPods(name: string, phase: "Succeeded" | "Failed" = "Succeeded", count?: number): Promise<void> {
    const cluster = await running(name);
    for (const { metadata } of (await livePods(name, cluster)).slice(0, count)) {
      await cluster.client.patchStatus(pods, { namespace, name: metadata.name }, { phase });
    }
  }

  await Promise.all(everywhere.map(({ client }) => client.create(namespaces, { metadata: { name: namespace } })));
  await create(resourceFlavors, { metadata: { name: namespace } });

  return {
    ...{ fleet, namespace, manager, workers, invoke: fleet.invoke, handle: fleet.handle, eventually },
    ...{ create, queue, job, workload, livePods, copies, running, endPods },
    submit: (name: string, request?: JobRequest) => create(jobs, aJob(namespace, name, request)),
    /** Waits until a condition of the job's Workload has this status, and gives the Workload. */
    reaches: (name: string, type: string, status = "True") =>
      until(`the Workload of ${name} has ${type}=${status}`, () => workload(name), type, status),
    /** Waits until a condition of the manager's Job holds, and gives the Job. */
    jobReaches: (name: string, type: string) => until(`Job ${name} is ${type}`, () => job(name), type),
    /** Waits until no worker holds a copy of the Job. */
    gone: (name: string) => eventually(`no copy of ${name} is left`, async () => !(await copies(name)).length),
  };
}

function until<T extends KubeObject>(what: string, read: () => Promise<T | undefined>, type: string, status = "True") {
  return eventually(what, async () => {
    const found = await read();
    if (found && conditionOf(found, type)?.status === status) return found;
    throw new Error(found ? `its status is ${JSON.stringify(found.status)}` : "it does not exist");
  });
}
