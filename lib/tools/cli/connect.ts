import { readFile } from "node:fs/promises";
import { KubeClient } from "../../clients/kube/client.ts";
import { transportFor } from "../../clients/kube/transport.ts";
import { loadKubeconfig } from "./kubeconfig.ts";
import type { ConnectOptions } from "./options.ts";

export type { ConnectOptions } from "./options.ts";

export interface UserAccess {
  /** Has the user's own rights. Its writes call the change hook, as kubectl's do. */
  readonly client: KubeClient;
  /** The context's namespace, or `default`. */
  readonly namespace: string;
}

const FIELD_MANAGER = "berth-cli";
const REQUEST_DEADLINE_MS = 30_000;

/** The user's own kubeconfig is trusted, so credential plugins and file paths in it work. */
export function connect(options: ConnectOptions): UserAccess {
  const config = loadKubeconfig(options);
  const name = config.currentContext;
  // The library would send the file's last line break too.
  const tokenFile: string | undefined = config.getCurrentUser()?.authProvider?.config?.tokenFile;
  const readToken = tokenFile ? async () => (await readFile(tokenFile, "utf8")).trim() : undefined;
  const client = new KubeClient(name, transportFor(config, readToken), {
    fieldManager: FIELD_MANAGER,
    deadlineMs: REQUEST_DEADLINE_MS,
  });
  return { client, namespace: config.getContextObject(name)?.namespace || "default" };
}
