import { workerClusters } from "../../lib/model/api/berth.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { pods } from "../../lib/model/api/core.ts";
import { MARK } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { aJob, jobs, scene } from "../support/index.ts";

/** A scene that knows pods by their label `app`. No kubelet runs, so the test ends them itself. */
export async function stage(fleet) {
  const s = await scene(fleet);
  const { namespace, manager } = s;
  const podsOf = async (app, { client } = manager) =>
    (await client.list(pods, { namespace, labelSelector: `app=${app}` })).items;

  /** Waits until so many of its pods have started and so many are gated, and gives those that have started. */
  const has = (app, started, gated, cluster) =>
    s.eventually(`${app} has ${started} pods started and ${gated} gated`, async () => {
      const live = (await podsOf(app, cluster)).filter(({ status }) => !["Succeeded", "Failed"].includes(status.phase));
      const free = live.filter(({ spec }) => !spec.schedulingGates);
      if (free.length === started && live.length === started + gated) return free;
      const states = (await all()).map(({ metadata, status }) => [
        metadata.name,
        conditionOf({ status }, "QuotaReserved")?.message,
      ]);
      throw new Error(`${free.length} of ${live.length} have started: ${JSON.stringify(states)}`);
    });
  const all = async () => (await manager.client.list(workloads, { namespace })).items;

  /** Lets a worker queue this namespace's work in these ClusterQueues, and waits until its API server asks Berth. */
  async function allowInPlace(worker, ...clusterQueues) {
    const spec = { inPlace: { namespaces: [namespace], clusterQueues } };
    await manager.client.patch(workerClusters, { name: worker.name }, { spec });
    const trial = () => worker.client.with({ dryRun: true }).create(jobs, aJob(namespace, "trial"));
    await s.eventually("its webhook is in force", async () => (await trial()).metadata.labels[MARK.manager]);
  }

  return {
    ...{ ...s, podsOf, has, allowInPlace, workloads: all },
    end: (name, phase, { client } = manager) => client.patchStatus(pods, { namespace, name }, { phase }),
    remove: (resource, name, { client } = manager) => client.delete(resource, { namespace, name }),
    edit: (resource, name, patch, { client } = manager) => client.patch(resource, { namespace, name }, patch),
    noneLeft: () => s.eventually("no Workload is left", async () => !(await all()).length),
  };
}
