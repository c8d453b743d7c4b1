import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { KubeClient } from "../../../clients/kube/client.ts";
import { parseUntrustedKubeconfig } from "../../../clients/kube/kubeconfig.ts";
import { transportFor } from "../../../clients/kube/transport.ts";
import { messageOf } from "../../../model/api/problems.ts";
import { isLoopback } from "../loopback.ts";

const DEADLINE_MS = 30_000;

export interface Cluster {
  readonly name: string;
  readonly server: string;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** An administrator's. Its writes call the change hook, as a user's do. */
  readonly client: KubeClient;
}

export const kubeconfigPath = (directory: string, name: string): string => join(directory, `${name}.kubeconfig`);

/** Sends nothing, and refuses a server that is not on this machine. */
export function openCluster(directory: string, name: string): Cluster {
  const kubeconfig = kubeconfigPath(directory, name);
  if (!existsSync(kubeconfig)) throw new Error(`${kubeconfig} does not exist.`);
  try {
    const config = parseUntrustedKubeconfig(readFileSync(kubeconfig, "utf8"));
    const server = config.getCurrentCluster()?.server ?? "";
    if (!isLoopback(server)) {
      throw new Error(`${server} is not a loopback address, and the sandbox serves only clusters on this machine.`);
    }
    const options = { fieldManager: "berth-sandbox", deadlineMs: DEADLINE_MS };
    return { name, server, kubeconfig, client: new KubeClient(name, transportFor(config), options) };
  } catch (error) {
    throw new Error(`${kubeconfig}: ${messageOf(error)}`, { cause: error });
  }
}

/** `manager.kubeconfig` and every `worker-N.kubeconfig` in a folder. */
export function openClusters(directory: string): { manager: Cluster; workers: Cluster[] } {
  const manager = openCluster(directory, "manager");
  const names = readdirSync(directory).flatMap((file) => /^(worker-\d+)\.kubeconfig$/.exec(file)?.[1] ?? []);
  names.sort(new Intl.Collator("en", { numeric: true }).compare);
  return { manager, workers: names.map((name) => openCluster(directory, name)) };
}
