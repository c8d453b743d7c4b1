import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Follows a collection through any outage, with none of Berth's schemas. `onChanges` gets `[object, isGone]` pairs:
 * one for each event, or all the differences at once when the server no longer had the history, which its second
 * argument then says.
 */
export async function watch({ client }, path, signal, onChanges) {
  const state = { relists: -1 };
  const known = new Map();
  let version = "";

  function apply(changes, isListed = false) {
    for (const [object, isGone] of changes) {
      if (isGone) known.delete(object.metadata.uid);
      else known.set(object.metadata.uid, object);
    }
    onChanges(changes, isListed);
  }

  async function list() {
    const { items, metadata } = await client.json("GET", path);
    const present = new Set(items.map((each) => each.metadata.uid));
    const gone = [...known.values()].filter((each) => !present.has(each.metadata.uid));
    apply([...gone.map((each) => [each, true]), ...items.map((each) => [each, false])], true);
    version = metadata.resourceVersion;
    state.relists++;
  }

  async function follow() {
    if (!version) await list();
    const query = { watch: true, resourceVersion: version, allowWatchBookmarks: true };
    const input = await client.connection.open("GET", path, { query }, signal);
    for await (const line of createInterface({ input })) {
      const { type, object } = JSON.parse(line);
      version = type === "ERROR" ? "" : object.metadata.resourceVersion;
      if (version && type !== "BOOKMARK") apply([[object, type === "DELETED"]]);
    }
  }

  await list();
  void (async () => {
    while (!signal.aborted) {
      await follow().catch((error) => {
        if (error instanceof TypeError) throw error; // A fault in a check must not pass for an outage.
        return sleep(200);
      });
    }
  })();
  return state;
}

export const holds = (object, type) =>
  object?.status?.conditions?.some((each) => each.type === type && each.status === "True") ?? false;

/** Once false it stays so: a kubelet has ended the pod, or has confirmed its deletion. */
export const isLive = (pod) =>
  !["Succeeded", "Failed"].includes(pod.status?.phase) && pod.metadata.deletionGracePeriodSeconds !== 0;

export const pathsIn = (namespace) => ({
  workloads: `/apis/kueue.x-k8s.io/v1beta2/namespaces/${namespace}/workloads`,
  jobs: `/apis/batch/v1/namespaces/${namespace}/jobs`,
  pods: `/api/v1/namespaces/${namespace}/pods`,
});
