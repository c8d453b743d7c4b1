import type { PodState, PodsAnswer } from "../../controllers/logs/protocol.ts";

const PULL = "Check the image's name and tag, and that the worker has its pull secret.";

const NEXT_STEPS = new Map([
  ["ImagePullBackOff", PULL],
  ["ErrImagePull", PULL],
  ["InvalidImageName", PULL],
  ["OOMKilled", "It used more than its memory limit. Raise the limit, and submit the job again."],
  ["CreateContainerConfigError", "A Secret or ConfigMap that it refers to is missing on the worker, or lacks a key."],
  ["CrashLoopBackOff", "Its command keeps failing. Its log should say why."],
  ["Error", "Its command failed. Its log should say why."],
  ["Unschedulable", "No node takes it now. Compare its requests, selectors and tolerations with the worker's nodes."],
  ["Evicted", "Its node ran short. Request as much memory and storage as it uses."],
]);

const reasonsOf = ({ reason, containers }: PodState): string[] =>
  [reason, ...containers.flatMap((each) => [each.reason, each.lastReason])].filter((each) => each !== undefined);

/** One word for a pod, as in the STATUS column of `kubectl get pods`, and the detail behind it. */
export function podStatus(pod: PodState): { status: string; message: string | undefined; isTrouble: boolean } {
  const stuck =
    pod.containers.find(({ reason }) => NEXT_STEPS.has(reason ?? "")) ??
    pod.containers.find(({ state, exitCode }) => state !== "Running" && exitCode !== 0);
  const status = pod.reason ?? stuck?.reason ?? pod.phase;
  const exit = stuck?.exitCode ? `Container ${stuck.name} exited with ${stuck.exitCode}.` : undefined;
  return { status, message: pod.message ?? stuck?.message ?? exit, isTrouble: NEXT_STEPS.has(status) };
}

/** A next step for each kind of trouble that the pods are in. Pods that await new nodes are in none for having no node. */
export function podAdvice({ pods }: PodsAnswer, awaitsNodes = false): string[] {
  const reasons = new Set(pods.filter(({ phase }) => phase !== "Succeeded").flatMap(reasonsOf));
  if (awaitsNodes) reasons.delete("Unschedulable");
  return [...NEXT_STEPS].flatMap(([reason, step]) => (reasons.has(reason) ? `${reason}: ${step}` : []));
}
