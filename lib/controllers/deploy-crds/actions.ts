import * as z from "zod";
import { managerTransport } from "../../clients/aws/cluster-access.ts";
import { KubeClient } from "../../clients/kube/client.ts";
import type { Transport } from "../../clients/kube/transport.ts";
import { settings } from "../../clients/services.ts";
import { connectWorker } from "../../clients/worker/connect.ts";
import { BUNDLE_NAMES } from "./bundle-names.ts";
import { MANAGER_BUNDLES } from "./bundles.ts";
import { takeWarnings } from "./custom-resource.ts";
import { destroyCrds } from "./destroy.ts";
import { installCrds } from "./install.ts";
import { deployManager } from "./manager.ts";
import { type Installer, ownerIn, refuseForeignManager } from "./ownership.ts";
import { checkRemoval, removeFromManager } from "./remove.ts";
import { renderFiles } from "./render.ts";
import { rotateKeys } from "./webhooks.ts";

const WORKER_DEADLINE_MS = 30_000;
const PROBE_MS = 45_000;

const bundles = z.array(z.enum(BUNDLE_NAMES)).min(1);
const cluster = z.string().min(1).optional();
const flag = z.boolean().optional();
const mode = z.enum(["applier", "registry"]).default("applier");

// Strict, because a misspelt `cluster` would turn an action on the manager.
export const action = z.discriminatedUnion("action", [
  z
    .strictObject({
      action: z.literal("deploy"),
      bundles: bundles.optional(),
      cluster,
      mode,
      webhooks: flag,
      adopt: flag,
    })
    .refine((given) => !given.cluster || (given.bundles && !given.webhooks), {
      path: ["cluster"],
      error: "a worker takes bundles and no webhooks",
    }),
  z.strictObject({ action: z.literal("destroy"), bundles, cluster, mode, confirm: flag }),
  z.strictObject({ action: z.literal(["remove", "check-remove"]), force: flag }),
  z.strictObject({ action: z.literal("rotate-keys") }),
]);
type Action = z.infer<typeof action>;

async function clientOf(installer: Installer, name: string | undefined): Promise<KubeClient> {
  if (name === undefined) {
    await refuseForeignManager(installer);
    return installer.manager;
  }
  const worker = await connectWorker(installer, name);
  if (worker.kind === "unusable") throw new Error(`Worker ${name} cannot be used: ${worker.message}`);
  return worker.client.with({ deadlineMs: WORKER_DEADLINE_MS });
}

/** The files of `berth render`, for this deployment's namespace and job kinds. Git removes what leaves them. */
function inRegistryMode({ action, bundles, cluster }: Extract<Action, { mode: string }>) {
  if (action === "destroy") return { files: {} };
  const options = { namespace: settings().parameters.namespace, worker: cluster !== undefined };
  return { files: Object.fromEntries(renderFiles(bundles ?? MANAGER_BUNDLES, options)) };
}

export async function runAction(request: Action, connect: () => Promise<Installer>): Promise<object> {
  if ("mode" in request && request.mode === "registry") return inRegistryMode(request);
  const installer = await connect();
  switch (request.action) {
    case "deploy": {
      const { bundles = MANAGER_BUNDLES, webhooks = request.bundles === undefined } = request;
      if (!webhooks) return { crds: await installCrds(await clientOf(installer, request.cluster), bundles, request) };
      const deployed = await deployManager(installer, bundles, { ...request, probeMs: PROBE_MS });
      return { ...deployed, ...(await takeWarnings(installer)) };
    }
    case "destroy":
      return { crds: await destroyCrds(await clientOf(installer, request.cluster), request.bundles, request) };
    case "check-remove":
      return checkRemoval(installer, request.force);
    case "remove":
      return removeFromManager(installer, request.force);
    case "rotate-keys": {
      const { here } = await refuseForeignManager(installer);
      if (!ownerIn(here)) throw new Error("Berth is not deployed on this manager, so it has no keys to rotate.");
      return { written: await rotateKeys(installer) };
    }
  }
}

const REQUEST_DEADLINE_MS = 30_000;

/** The manager with the installer's rights. Once `stop` fires no request goes out, even if the environment is thawed later. */
export async function connectInstaller(stop?: AbortSignal, parameters = settings().parameters): Promise<Installer> {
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
