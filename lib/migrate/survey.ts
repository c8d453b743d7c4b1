import { load } from "js-yaml";
import * as z from "zod";
import { parseConfiguration } from "../api/configuration.ts";
import { configMaps } from "../api/core.ts";
import { admissionChecks } from "../api/kueue/admission-check.ts";
import { clusterQueues } from "../api/kueue/cluster-queue.ts";
import { localQueues } from "../api/kueue/local-queue.ts";
import { multiKueueClusters, multiKueueConfigs } from "../api/kueue/multikueue.ts";
import { resourceFlavors } from "../api/kueue/resource-flavor.ts";
import { type Workload, workloads } from "../api/kueue/workload.ts";
import { displayName } from "../api/meta.ts";
import { KUEUE } from "../api/names.ts";
import { ownerOf } from "../dispatch/stamp.ts";
import { workloadNameOf } from "../jobs/job.ts";
import { isDispatchCheck } from "../jobs/route.ts";
import { all } from "../runtime/parallel.ts";
import type { ManagerAccess } from "../runtime/services.ts";
import { listQueuedJobs } from "../sweep/inventory.ts";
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
  const [queues, tenantQueues, flavors, configs, clusters] = await all([
    manager.list(clusterQueues),
    manager.list(localQueues),
    manager.list(resourceFlavors),
    manager.list(multiKueueConfigs),
    manager.list(multiKueueClusters),
  ]);
  return { queues, tenantQueues, flavors, configs, clusters };
}
export type Objects = Awaited<ReturnType<typeof readObjects>>;
export type KueueConfiguration = Awaited<ReturnType<typeof readKueueConfiguration>>;
