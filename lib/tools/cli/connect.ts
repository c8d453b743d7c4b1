import { readFile } from "node:fs/promises";
import { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import { transportFor } from "../../clients/kube/transport.ts";
import { type Info, readInfo } from "../../clients/manager/info.ts";
import type { ManagerAccess } from "../../clients/services.ts";
import { parseParameters } from "../../model/api/parameters.ts";
import { loadKubeconfig } from "./kubeconfig.ts";
import type { ChangeOptions, NamespaceOptions } from "./options.ts";

const FIELD_MANAGER = "berth-cli";
const REQUEST_DEADLINE_MS = 30_000;

/**
 * A client with the user's own rights, whose writes call the change hook as kubectl's do, and the namespace that is
 * meant. The user's own kubeconfig is trusted, so credential plugins and file paths in it work.
 */
export function connect(options: NamespaceOptions): { client: KubeClient; namespace: string } {
  const config = loadKubeconfig(options);
  const name = config.currentContext;
  // The library would send the file's last line break too.
  const tokenFile: string | undefined = config.getCurrentUser()?.authProvider?.config?.tokenFile;
  const readToken = tokenFile ? async () => (await readFile(tokenFile, "utf8")).trim() : undefined;
  const client = new KubeClient(name, transportFor(config, readToken), {
    fieldManager: FIELD_MANAGER,
    deadlineMs: REQUEST_DEADLINE_MS,
  });
  return { client, namespace: options.namespace ?? (config.getContextObject(name)?.namespace || "default") };
}

export interface Access extends ManagerAccess {
  /** Undefined while no stack is deployed. */
  readonly info: Info | undefined;
  /** The namespace of the jobs and LocalQueues that are meant. */
  readonly namespace: string;
}

/** The manager with the user's own rights. Under `--dry-run` its client stores nothing. */
export function openManager(options: ChangeOptions): Pick<Access, "manager" | "namespace"> {
  const { client, namespace } = connect(options);
  return { manager: client.with({ dryRun: options.dryRun ?? false }), namespace };
}

/** As `openManager`, for a command that also has to know where Berth keeps its own objects. */
export async function openDeployment(options: ChangeOptions, berthNamespace?: string): Promise<Access> {
  const opened = openManager(options);
  const info = await ignoring([403], readInfo(opened.manager));
  if (info && berthNamespace && berthNamespace !== info.namespace)
    throw new Error(`Berth is deployed with the parameter namespace=${info.namespace}, and not ${berthNamespace}.`);
  const namespace = info?.namespace ?? berthNamespace;
  const parameters = parseParameters({ ...(namespace && { namespace }), ...(info && { origin: info.origin }) });
  return { ...opened, info, parameters };
}
