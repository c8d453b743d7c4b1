import type { Observed } from "../../lib/controllers/reconcile-queue/observe.ts";
import { project } from "../../lib/controllers/reconcile-queue/project.ts";
import { planWrites } from "../../lib/controllers/reconcile-queue/writes.ts";
import { clusterQueues } from "../../lib/model/api/kueue.ts";
import { toAmounts } from "../../lib/model/api/quantity.ts";
import { volcanoQueues } from "../../lib/model/api/volcano.ts";
import { sourceOf } from "../../lib/scheduling/volcano/projected.ts";

export const aQueue = (name: string, spec: object = {}, rest: { annotations?: object; status?: object } = {}) =>
  volcanoQueues.schema.parse({ metadata: { name, annotations: rest.annotations }, spec, status: rest.status });

export const cpu = (amount: number | string) => ({ cpu: amount });

export const aCensus = (unfinished = {}, finished = {}, requested: string[] = []) => ({
  unfinished: new Map<string, number>(Object.entries(unfinished)),
  finished: new Map<string, number>(Object.entries(finished)),
  requested: new Set(requested),
});

/** A manager with 100 CPUs on which nothing is projected yet. */
export const aManager = (queues: Observed["queues"], rest: Partial<Observed> = {}): Observed => ({
  queues,
  unreadableQueues: [],
  clusterQueues: [],
  stored: [],
  workers: [],
  capacity: { amounts: toAmounts(cpu(100)), source: "the nodes" },
  census: aCensus(),
  covered: [],
  ...rest,
});

export const writesFor = (seen: Observed) => planWrites(project(seen), seen.stored);

/** The same manager once its objects are created. `statuses` are those of ClusterQueues, by name. */
export function projected(seen: Observed, statuses: Record<string, object> = {}): Observed {
  const created = writesFor(seen).flatMap((write) => {
    if (write.kind !== "create") return [];
    const status = statuses[write.draft.metadata.name ?? ""];
    const object = write.resource.schema.parse(JSON.parse(JSON.stringify({ ...write.draft, status })));
    return [{ resource: write.resource, object }];
  });
  const stored = [...seen.stored, ...created];
  const leaves = stored.filter(({ resource, object }) => resource === clusterQueues && sourceOf(object));
  return { ...seen, stored, clusterQueues: leaves.map(({ object }) => clusterQueues.schema.parse(object)) };
}
