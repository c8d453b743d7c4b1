import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { readFlavors, readRoute } from "../../clients/manager/queues.ts";
import { dryRunPods } from "../../clients/worker/dry-run.ts";
import type { Workload } from "../../model/api/workload.ts";
import type { Job } from "../../model/jobs/job.ts";
import { asAdmitted, Contradiction } from "../../model/jobs/pod-additions.ts";
import type { DryRun } from "../../model/workload/pod-answers.ts";
import { withStatus } from "../../model/workload/stored-state.ts";

const REMEMBER_MS = 5000;

const isRefused = (run: DryRun | undefined) => run?.kind === "refused";

/** The job as each of its queue's flavors would start it. Those that it contradicts are left out. */
async function inEachFlavor(manager: KubeClient, job: Job, workload: Workload): Promise<Job[]> {
  const { clusterQueue } = await readRoute(manager, workload.metadata.namespace ?? "", workload.spec.queueName);
  const names = clusterQueue?.spec.resourceGroups?.flatMap(({ flavors }) => flavors.map(({ name }) => name)) ?? [];
  const found = await all(
    names.map(async (flavor) => {
      const podSetAssignments = workload.spec.podSets.map(({ name }) => ({ name, flavors: { any: flavor } }));
      const reserved = withStatus(workload, { admission: { clusterQueue: "", podSetAssignments } });
      const flavors = await manager.cache.get(`flavor ${flavor}`, REMEMBER_MS, () => readFlavors(manager, reserved));
      try {
        return [{ ...job, object: asAdmitted(job, reserved, flavors) }];
      } catch (error) {
        if (error instanceof Contradiction) return [];
        throw error;
      }
    }),
  );
  return found.flat();
}

/** Dry runs before a flavor is chosen. A worker may insist on selectors that a flavor adds, which is no refusal yet. */
export async function tryPods(
  manager: KubeClient,
  worker: KubeClient,
  job: Job,
  workload: Workload,
): Promise<DryRun[]> {
  const plain = await dryRunPods(worker, job);
  if (!plain.some(isRefused)) return plain;
  const flavored = await all((await inEachFlavor(manager, job, workload)).map((each) => dryRunPods(worker, each)));
  return plain.map((run, at) =>
    isRefused(run) && flavored.some((runs) => !isRefused(runs[at])) ? { kind: "unknown" } : run,
  );
}
