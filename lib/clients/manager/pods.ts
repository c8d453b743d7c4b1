import { type Pod, pods } from "../../model/api/core.ts";
import type { JobName } from "../../model/api/events.ts";
import { asLabelValue } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { ungatedOf } from "../../model/api/pod.ts";
import { POD } from "../../model/jobs/job.ts";
import { isQueuedBy, QUEUED_PODS } from "../../model/pods/member.ts";
import { all, inParallel } from "../async.ts";
import type { KubeClient } from "../kube/client.ts";
import { ignoring } from "../kube/errors.ts";
import { retrying } from "../kube/retry.ts";
import { save } from "../kube/save.ts";
import { homeClient, type ManagerAccess } from "../services.ts";
import { managerUid } from "./control.ts";

const WRITES_AT_ONCE = 16;

/** The pods that this manager queues at a home: all, or those of one name or group in one namespace. */
export async function listQueuedPods(access: ManagerAccess, namespace?: string, job?: JobName): Promise<Pod[]> {
  const uid = await managerUid(access);
  const labels = [
    QUEUED_PODS,
    access.home ? `${MARK.manager}=${uid}` : [],
    job && job.kind !== POD ? `${KUEUE.podGroup}=${asLabelValue(job.name)}` : [],
  ];
  const fieldSelector = job?.kind === POD ? `metadata.name=${job.name}` : undefined;
  const { items } = await homeClient(access).list(pods, {
    namespace,
    labelSelector: labels.flat().join(),
    fieldSelector,
  });
  return items.filter((pod) => isQueuedBy(pod, uid));
}

export const withoutFinalizer = (pod: Pod): Pod => ({
  ...pod,
  metadata: { ...pod.metadata, finalizers: pod.metadata.finalizers?.filter((name) => name !== KUEUE.managed) },
});

/** Takes Berth's gates and finalizer off every pod, which then runs without a queue. Its webhooks must be gone. */
export function releasePods(client: KubeClient, selector = ""): Promise<void> {
  const list = (label: string) =>
    ignoring([403], client.list(pods, { labelSelector: [label, selector].filter(Boolean).join() }));
  return retrying(
    () => Number.POSITIVE_INFINITY,
    async () => {
      const found = (await all([list(QUEUED_PODS), list(MARK.elastic)])).flatMap((each) => each?.items ?? []);
      await inParallel(found, WRITES_AT_ONCE, (pod) =>
        save(client, pods, pod, withoutFinalizer(ungatedOf(pod, KUEUE.admissionGate, KUEUE.elasticJob))),
      );
    },
  );
}
