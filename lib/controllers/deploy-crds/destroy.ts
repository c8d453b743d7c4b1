import * as z from "zod";
import { all, inParallel } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { pathOf } from "../../clients/kube/paths.ts";
import { nodeSlices } from "../../model/api/berth.ts";
import { admissionChecks, clusterQueues, resourceFlavors } from "../../model/api/kueue.ts";
import { kubeObject, type ResourceType } from "../../model/api/meta.ts";
import { KUEUE } from "../../model/api/names.ts";
import { workloads } from "../../model/api/workload.ts";
import { type CrdFacts, crds, type LiveCrd } from "./crd.ts";
import { type CrdOutcome, readCrds } from "./install.ts";
import { waitUntilClear } from "./manifest.ts";
import { installerOf, isBerths } from "./preflight.ts";

export const FINALIZED_KINDS: readonly ResourceType[] = [workloads, clusterQueues, resourceFlavors, admissionChecks];

const WRITES_AT_ONCE = 16;

/** Takes Berth's finalizer off every object of a kind, and leaves any other finalizer. */
export async function stripFinalizers(client: KubeClient, type: ResourceType): Promise<void> {
  await waitUntilClear(async () => {
    const found = (await ignoring([404], client.listMetadata(type))) ?? [];
    const held = found.filter(({ finalizers }) => finalizers?.includes(KUEUE.finalizer));
    let missed = 0;
    await inParallel(held, WRITES_AT_ONCE, async (metadata) => {
      const finalizers = metadata.finalizers?.filter((name) => name !== KUEUE.finalizer);
      const write = client.patch({ ...type, schema: kubeObject }, metadata, { metadata: { finalizers } });
      if (!(await ignoring([404, 409], write))) missed++;
    });
    return missed ? `${missed} ${type.plural} keep changing while their finalizer is taken off` : undefined;
  });
}

export interface DestroyOptions {
  /** Delete the CRDs although objects of theirs exist, and those objects with them. */
  readonly confirm?: boolean | undefined;
}

const DELETES_AT_ONCE = 4;

const firstPage = z.object({
  metadata: z.object({ remainingItemCount: z.int().default(0) }),
  items: z.array(z.unknown()),
});

async function countObjects(client: KubeClient, { resource }: CrdFacts, live: LiveCrd): Promise<number> {
  const version = live.spec.versions.find(({ served }) => served)?.name ?? resource.version;
  const page = firstPage.parse(await client.json("GET", pathOf({ ...resource, version }), { query: { limit: 1 } }));
  return page.items.length + page.metadata.remainingItemCount;
}

async function deleteCrd(client: KubeClient, { resource }: CrdFacts, { metadata: { name, uid } }: LiveCrd) {
  await client.delete(crds, { name, uid });
  if (FINALIZED_KINDS.includes(resource)) await stripFinalizers(client, resource);
  await waitUntilClear(async () => {
    if ((await client.getMetadata(crds, { name }))?.uid !== uid) return undefined;
    return `CRD ${name} is still being deleted. Another controller's finalizer may be holding one of its objects`;
  });
}

function outcomeFor(name: string, live: LiveCrd | undefined): CrdOutcome {
  if (!live) return { name, outcome: "absent" };
  return isBerths(live)
    ? { name, outcome: "deleted" }
    : { name, outcome: "foreign", why: `belongs to ${installerOf(live)}` };
}

/** Deletes the CRDs that carry Berth's mark, and returns once they are gone. It checks all before it deletes any. */
export async function destroyCrds(client: KubeClient, bundles: readonly string[], { confirm }: DestroyOptions = {}) {
  const found = await readCrds(client, bundles);
  const ours = found.flatMap(({ live, ...rest }) => (live && isBerths(live) ? [{ ...rest, live }] : []));
  // NodeSlices are only what Berth last saw, so nothing is lost with them.
  const guarded = confirm
    ? []
    : ours.filter(({ facts, live }) => !live.metadata.deletionTimestamp && facts.resource !== nodeSlices);
  const counts = await all(guarded.map(({ facts, live }) => countObjects(client, facts, live)));
  const inUse = guarded.flatMap(({ name }, at) => (counts[at] ? [`${counts[at]} of ${name}`] : []));
  if (inUse.length) {
    throw new Error(
      `Nothing was deleted, because objects would go with their CRDs: ${inUse.join(", ")}. Delete them first, or confirm their loss with --confirm ("confirm": true for the function).`,
    );
  }
  await inParallel(ours, DELETES_AT_ONCE, ({ facts, live }) => deleteCrd(client, facts, live));
  return found.map(({ name, live }) => outcomeFor(name, live));
}
