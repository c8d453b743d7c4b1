import { managerTransport } from "../../clients/aws/cluster-access.ts";
import { KubeClient } from "../../clients/kube/client.ts";
import type { Transport } from "../../clients/kube/transport.ts";
import { settings } from "../../clients/services.ts";
import type { Installer } from "./ownership.ts";
import type { WebhookInstaller } from "./webhooks.ts";

const REQUEST_DEADLINE_MS = 30_000;

/** The manager with the installer's rights. Once `stop` fires no request goes out, even if the environment is thawed later. */
export async function connectInstaller(
  stop?: AbortSignal,
  parameters = settings().parameters,
): Promise<Installer & WebhookInstaller> {
  const send = await managerTransport(parameters.manager);
  const transport: Transport = async (request) => {
    stop?.throwIfAborted();
    return send(stop ? { ...request, signal: AbortSignal.any([request.signal, stop]) } : request);
  };
  return {
    ...settings(),
    parameters,
    manager: new KubeClient("manager", transport, { deadlineMs: REQUEST_DEADLINE_MS }),
  };
}
