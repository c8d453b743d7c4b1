import { QUEUE_CRD } from "../../../clients/manager/volcano.ts";
import { crds } from "../../../controllers/deploy-crds/crd.ts";
import { observe } from "../../../controllers/reconcile-queue/observe.ts";
import { project } from "../../../controllers/reconcile-queue/project.ts";
import { draftOf } from "../../../controllers/reconcile-queue/writes.ts";
import { validateQueue } from "../../../controllers/validate/volcano-queue.ts";
import { kubeObject } from "../../../model/api/meta.ts";
import { MARK } from "../../../model/api/names.ts";
import type { Parameters } from "../../../model/api/parameters.ts";
import { DEFAULT_QUEUE, ROOT_QUEUE, volcanoQueues } from "../../../model/api/volcano.ts";
import { workloads } from "../../../model/api/workload.ts";
import { takeCensus } from "../../../scheduling/volcano/census.ts";
import { projectedName } from "../../../scheduling/volcano/projected.ts";
import { builtInQueue, nameOf } from "../../../scheduling/volcano/tree.ts";
import type { Entry, Manifests } from "./manifests.ts";
import type { ManifestStore } from "./store.ts";
import { creationOf } from "./submit.ts";

/** Puts the files' Queues before the validating webhook, and adds what a manager with Queues has. */
export function acceptQueues(store: ManifestStore, entries: readonly Entry[], { mistakes, warnings }: Manifests): void {
  const written = entries.filter(({ kind }) => kind.resource === volcanoQueues);
  if (!written.length) return;
  const crd = { metadata: { name: QUEUE_CRD, labels: { [MARK.installedBy]: "berth" } } };
  store.put({ ...crds, schema: kubeObject }, kubeObject.parse(crd));
  for (const name of [ROOT_QUEUE, DEFAULT_QUEUE])
    if (!store.find(volcanoQueues, { name })) store.put(volcanoQueues, builtInQueue(name));
  // One that has a UID is stored already, so it has passed.
  for (const { object, diagnostic } of written.filter((each) => !each.object.metadata.uid)) {
    const others = store.all(volcanoQueues).filter((each) => nameOf(each) !== object.metadata.name);
    const answer = validateQueue(creationOf(volcanoQueues, object), others);
    const about = (message: string) => diagnostic({ path: ["spec"], message: message.replace(/^Queue \S+: /, "") });
    if (answer.allowed) warnings.push(...(answer.warnings ?? []).map(about));
    else mistakes.push(about(answer.message));
  }
}

/** Gives a note for each Queue that cannot be projected. */
export async function projectQueues(store: ManifestStore, parameters: Parameters): Promise<string[]> {
  const seen = store.all(volcanoQueues).length ? await observe({ manager: store, parameters }, Date.now()) : undefined;
  if (!seen) return [];
  const census = takeCensus(store.all(workloads), new Set(seen.queues.map(nameOf).map(projectedName)));
  const { wanted, obstacles } = project({ ...seen, census });
  for (const object of wanted) {
    const { resource, name } = object;
    const stored = seen.stored.find((each) => each.resource === resource && each.object.metadata.name === name);
    store.put(resource, resource.schema.parse(JSON.parse(JSON.stringify(draftOf(object, stored)))));
  }
  return [...obstacles].map(([name, { message }]) => `Queue ${name} takes no jobs: ${message}`);
}
