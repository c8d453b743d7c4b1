import * as z from "zod";
import type { KubeClient } from "../../../clients/kube/client.ts";
import { type ClusterRole, MIN_KUBERNETES, versionProblem } from "../../../model/api/kubernetes-version.ts";

export interface Checkup {
  readonly name: string;
  readonly status: "OK" | "Warning" | "Failed";
  readonly message: string;
  readonly fix?: string;
}

export const passed = (name: string, message: string): Checkup => ({ name, status: "OK", message });
export const warning = (name: string, message: string, fix: string): Checkup => ({
  name,
  status: "Warning",
  message,
  fix,
});
export const failed = (name: string, message: string, fix: string): Checkup => ({
  name,
  status: "Failed",
  message,
  fix,
});

export const DEPLOY_AGAIN =
  'Run `serverless deploy`, or `serverless invoke -f deploy-crds -d \'{"action":"deploy"}\'`.';

const versionInfo = z.object({ gitVersion: z.string() });

export const readVersion = async (client: KubeClient): Promise<string> =>
  versionInfo.parse(await client.json("GET", "/version")).gitVersion;

export function judgeVersion(name: string, role: ClusterRole, version: string): Checkup {
  const problem = versionProblem(role, version);
  if (!problem) return passed(name, `The ${role} runs Kubernetes ${version}.`);
  return problem.kind === "unsupported"
    ? failed(name, problem.message, `Upgrade it to Kubernetes ${MIN_KUBERNETES[role]} or later.`)
    : warning(name, problem.message, "Look for a newer Berth. Until then, watch for StatusRefused Events on jobs.");
}
