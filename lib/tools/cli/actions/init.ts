import { all } from "../../../clients/async.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { workerClusters } from "../../../model/api/berth/worker-cluster.ts";
import { multiKueueClusters } from "../../../model/api/kueue/multikueue.ts";
import { objectMeta } from "../../../model/api/meta.ts";
import { KUEUE } from "../../../model/api/names.ts";
import { apiVersionOf } from "../../../model/api/resource.ts";
import type { ChangeOptions } from "../options.ts";
import { isForPrograms, print } from "../output/format.ts";
import { warn } from "../output/text.ts";
import { openManager } from "./access.ts";
import { type Outcome, outcome, report } from "./changes.ts";
import { starterQueues } from "./starter-queues.ts";

export async function init(options: ChangeOptions & { readonly name: string }): Promise<void> {
  const { manager, namespace } = openManager(options);
  const [clusters, records] = await all([manager.listMetadata(multiKueueClusters), manager.list(workerClusters)]);
  const workers = clusters.map(({ name }) => name);
  if (!workers.length) throw new Error("The manager has no workers. Add one with `berth join CONTEXT`.");
  const shapes = workers.flatMap((name) => {
    const found = records.items.find(({ metadata }) => metadata.name === name)?.status?.nodeShapes ?? [];
    if (!found.length) warn(`${name} reports no nodes, so it adds nothing to the quota.`);
    return found;
  });

  const objects = starterQueues({ workers, shapes }, namespace, options.name);
  const outcomes: Outcome[] = [];
  for (const { type, draft } of objects) {
    const made = await ignoring([409], manager.create(type, draft));
    outcomes.push(outcome(type, objectMeta.parse(draft.metadata), made ? "created" : "exists, and is left as it is"));
  }
  const items = objects.map(({ type, draft }) => ({ apiVersion: apiVersionOf(type), kind: type.kind, ...draft }));
  if (isForPrograms(options)) return print(options, { apiVersion: "v1", kind: "List", items }, () => "");
  await report(options, outcomes);
  if (!options.dryRun) console.log(`To queue a job in ${namespace}, label it ${KUEUE.queueName}=${options.name}.`);
}
