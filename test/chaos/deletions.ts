import { insist } from "./kubelet.ts";
import { holds, pathsIn, watch } from "./watch.ts";

/** Each fault, with the mean number of copies from one to the next. */
export const DELETION_GAPS = { "delete-finished": 3, "delete-running": 25 };

/**
 * Plays a worker's clean-up policy, which deletes a copy as soon as it is complete, and an administrator, who deletes
 * one that runs. They leave alone the copies that are there already, which the released commit may have made.
 */
export async function deleteCopies(worker, { namespace, gaps, dice, injector, observer, signal }) {
  const path = pathsIn(namespace).jobs;
  const judged = new Set();
  let earlier: Set<string> | undefined;

  function strike(fault, { name, uid }, propagationPolicy) {
    if (!gaps[fault] || judged.has(`${fault} ${uid}`)) return;
    judged.add(`${fault} ${uid}`);
    if (!dice.strikes(fault, gaps[fault])) return;
    observer.expectDeletion(uid);
    void insist(signal, async () => {
      await worker.client.json("DELETE", `${path}/${name}`, { body: { propagationPolicy, preconditions: { uid } } });
      injector.count(fault);
    });
  }

  await watch(worker, path, signal, (changes) => {
    earlier ??= new Set(changes.map(([copy]) => copy.metadata.uid));
    for (const [copy, isGone] of changes) {
      const { metadata, spec, status } = copy;
      if (isGone || metadata.deletionTimestamp || earlier.has(metadata.uid)) continue;
      // kubectl deletes in the background, and the TTL controller in the foreground.
      const policy = dice.between("propagation", 0, 1) ? "Background" : "Foreground";
      if (holds(copy, "Complete")) strike("delete-finished", metadata, policy);
      // A deletion in the foreground fails a job that may lose no pod, and that can pass for its own failure.
      else if (status.active) strike("delete-running", metadata, spec.backoffLimit ? policy : "Background");
    }
  });
}
