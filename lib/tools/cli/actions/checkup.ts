import { type ClusterRole, MIN_KUBERNETES, versionProblem } from "../../../model/api/kubernetes-version.ts";

export interface Checkup {
  readonly name: string;
  readonly status: "OK" | "Warning" | "Failed";
  readonly message: string;
  readonly fix?: string;
}

const checkup =
  (status: Checkup["status"]) =>
  (name: string, message: string, fix: string): Checkup => ({ name, status, message, fix });

export const passed = (name: string, message: string): Checkup => ({ name, status: "OK", message });
export const warning = checkup("Warning");
export const failed = checkup("Failed");

export const DEPLOY_AGAIN =
  'Run `serverless deploy`, or `serverless invoke -f deploy-crds -d \'{"action":"deploy"}\'`.';

export function judgeVersion(name: string, role: ClusterRole, version: string): Checkup {
  const problem = versionProblem(role, version);
  if (!problem) return passed(name, `The ${role} runs Kubernetes ${version}.`);
  return problem.kind === "unsupported"
    ? failed(name, problem.message, `Upgrade it to Kubernetes ${MIN_KUBERNETES[role]} or later.`)
    : warning(name, problem.message, "Look for a newer Berth. Until then, watch for StatusRefused Events on jobs.");
}
