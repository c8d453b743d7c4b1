import { setTimeout as sleep } from "node:timers/promises";
import type { Mirror } from "../../clients/kube/mirror.ts";
import type { KubeObject } from "../../model/api/meta.ts";

const RETRY_MS = 500;

/** Loads `mirror`, then calls `onChange` with each UID in it and each that changes. It outlasts any outage. */
export async function follow<T extends KubeObject>(
  cleanup: AsyncDisposableStack,
  mirror: Mirror<T>,
  onChange: (uid: string) => void,
): Promise<void> {
  const { signal } = cleanup.adopt(new AbortController(), (controller) => controller.abort());
  const announce = (changed?: string) => {
    for (const uid of changed ? [changed] : mirror.objects.keys()) onChange(uid);
  };
  await mirror.load();
  announce();
  void (async () => {
    while (!signal.aborted) await mirror.follow(signal, announce).catch(() => sleep(RETRY_MS));
  })();
}
