import { kubeEvents } from "../../model/api/core.ts";
import { apiVersionOf, type KubeObject, type ResourceType, toTimestamp } from "../../model/api/meta.ts";
import type { KubeClient } from "./client.ts";

export interface Notice {
  readonly reason: string;
  readonly message: string;
  readonly warning?: boolean;
}

const DEADLINE_MS = 2000;
const MAX_MESSAGE = 1024;

/** Leaves a Kubernetes Event for `kubectl describe`. It never fails: an Event is not worth a retry of the work. */
export async function recordEvent(
  client: KubeClient,
  type: Pick<ResourceType, "group" | "version" | "kind">,
  about: KubeObject,
  notice: Notice,
) {
  const { name, namespace, uid } = about.metadata;
  const now = toTimestamp(Date.now());
  const event = {
    metadata: { generateName: `${name.slice(0, 200).replace(/[.-]+$/, "")}-`, namespace: namespace ?? "default" },
    involvedObject: { apiVersion: apiVersionOf(type), kind: type.kind, name, namespace, uid },
    type: notice.warning ? "Warning" : "Normal",
    reason: notice.reason,
    message: notice.message.slice(0, MAX_MESSAGE),
    source: { component: "berth" },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await client
    .with({ deadlineMs: DEADLINE_MS })
    .create(kubeEvents, event)
    .catch(() => undefined);
}
