import { load } from "js-yaml";
import * as z from "zod";
import { all } from "../../clients/async.ts";
import { ownerOf } from "../../clients/manager/control.ts";
import { listQueuedJobs } from "../../clients/manager/inventory.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { parseConfiguration } from "../../model/api/configuration.ts";
import { configMaps } from "../../model/api/core.ts";
import {
  admissionChecks,
  clusterQueues,
  localQueues,
  multiKueueClusters,
  multiKueueConfigs,
  resourceFlavors,
} from "../../model/api/kueue.ts";
import { displayName } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import { type Workload, workloads } from "../../model/api/workload.ts";
import { workloadNameOf } from "../../model/jobs/job.ts";
import { isDispatchCheck } from "../../model/jobs/route.ts";
import { readRemotes } from "./remotes.ts";

/** The keys of Kueue's Configuration that Berth takes as parameters instead, or must agree with. */
const kueueSettings = z.object({
  multiKueue: z
    .object({
      origin: z.string().optional(),
      gcInterval: z.string().optional(),
      workerLostTimeout: z.string().optional(),
    })
    .prefault({}),
  integrations: z.object({ frameworks: z.array(z.string()).default([]) }).prefault({}),
});

export async function readKueueConfiguration({ manager, parameters: { namespace } }: ManagerAccess) {
  const source = (await manager.get(configMaps, { namespace, name: KUEUE.configMap }))?.data?.[KUEUE.configKey];
  const read = parseConfiguration(source);
  const written = source && !read.problem && /^\s*[^#\s]/m.test(source) ? load(source) : {};
  return {
    ...read,
    exists: source !== undefined,
    ...(kueueSettings.safeParse(written).data ?? kueueSettings.parse({})),
  };
}

/** The Workloads, and what stands for them on workers. */
export async function readWork(access: ManagerAccess) {
  const owner = await ownerOf(access);
  const [remotes, checks] = await all([readRemotes(access, owner), access.manager.list(admissionChecks)]);
  const dispatchChecks = new Set(checks.items.filter(isDispatchCheck).map(({ metadata }) => metadata.name));
  // Read after the workers, so that nothing there is newer than its Workload.
  const [listing, jobs] = await all([access.manager.list(workloads), listQueuedJobs(access)]);
  const byWorkload = new Map(
    jobs.map((job) => [displayName({ ...job.object.metadata, name: workloadNameOf(job) }), job]),
  );
  const jobOf = ({ metadata }: Workload) => byWorkload.get(displayName(metadata));
  return { owner, remotes, checks: checks.items, dispatchChecks, workloads: listing, jobOf };
}
export type Work = Awaited<ReturnType<typeof readWork>>;

export async function readObjects({ manager }: ManagerAccess) {
  const [queues, namespaceQueues, flavors, configs, clusters] = await all([
    manager.list(clusterQueues),
    manager.list(localQueues),
    manager.list(resourceFlavors),
    manager.list(multiKueueConfigs),
    manager.list(multiKueueClusters),
  ]);
  return { queues, namespaceQueues, flavors, configs, clusters };
}
export type Objects = Awaited<ReturnType<typeof readObjects>>;
export type KueueConfiguration = Awaited<ReturnType<typeof readKueueConfiguration>>;
