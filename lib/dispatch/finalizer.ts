import type { KubeObject, ObjectMeta } from "../api/meta.ts";
import { COPY_FINALIZER, KUEUE } from "../api/names.ts";
import type { Worker } from "../clusters/connect.ts";
import type { Job } from "../jobs/job.ts";
import { JOB_KINDS, resourceOf } from "../jobs/kinds.ts";
import type { KubeClient } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";
import type { Location } from "../kube/paths.ts";
import { inParallel } from "../runtime/parallel.ts";
import { isOurs, type Owner, stampOn } from "./stamp.ts";

// A copy that is deleted on its worker stays until Berth has looked at it, so that its outcome is never lost.

const WRITES_AT_ONCE = 8;

export const hasFinalizer = ({ metadata }: KubeObject): boolean =>
  metadata.finalizers?.includes(COPY_FINALIZER) ?? false;

/** On condition of the version read, so that no outcome appears between the look and the write. */
export async function setFinalizer(client: KubeClient, { kind, object }: Job, isWanted: boolean): Promise<void> {
  if (hasFinalizer(object) === isWanted) return;
  const others = object.metadata.finalizers?.filter((name) => name !== COPY_FINALIZER) ?? [];
  const finalizers = isWanted ? [COPY_FINALIZER, ...others] : others;
  await client.patch(resourceOf(kind), object.metadata, { metadata: { finalizers } });
}

/** For a copy whose outcome is recorded, or no longer matters. */
export async function dropFinalizer(client: KubeClient, kind: Location, metadata: ObjectMeta): Promise<void> {
  if (hasFinalizer({ metadata })) await ignoring([404, 422], client.removeFinalizer(kind, metadata, COPY_FINALIZER));
}

/** Takes the finalizer off every copy that this manager made for a worker which it will look after no longer. */
export async function releaseCopies({ client, name }: Worker, owner: Owner): Promise<void> {
  await inParallel(JOB_KINDS, WRITES_AT_ONCE, async (kind) => {
    const listing = client.listMetadata(resourceOf(kind), { labelSelector: `${KUEUE.origin}=${owner.origin}` });
    const ours = (await ignoring([403, 404], listing))?.filter(
      (metadata) => isOurs(owner, { metadata }) && stampOn({ metadata }).cluster === name,
    );
    await inParallel(ours ?? [], WRITES_AT_ONCE, (metadata) => dropFinalizer(client, kind, metadata));
  });
}
