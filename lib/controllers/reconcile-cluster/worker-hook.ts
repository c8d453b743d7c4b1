import { pollUntil } from "../../clients/async.ts";
import { cameFrom, isPassing, isRefusal, Refused, type RequestFailed } from "../../clients/kube/errors.ts";
import { probeHook } from "../../clients/kube/probe.ts";
import { retryingBriefly } from "../../clients/kube/retry.ts";
import { ensureRoot, webhookUrl } from "../../clients/manager/path-keys.ts";
import type { Services } from "../../clients/services.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import { mutatingWebhooks, validatingWebhooks } from "../../model/api/admission-registration.ts";
import { conditionOf } from "../../model/api/conditions.ts";
import { shortHash } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import { messageOf } from "../../model/api/problems.ts";
import type { Owner } from "../../model/copies/copy.ts";
import { hookNameFor, workerHookRegistrations } from "../../model/webhooks/change-hook.ts";
import { type Registration, webhookEntry } from "../../model/webhooks/registration.ts";

export type HookState =
  | { readonly mode: "Hook" }
  | { readonly mode: "Poll"; readonly reason: "CannotInstall" | "ProbeFailed"; readonly message: string };

const DIGEST = "berth.dev/digest";
/** An API server takes a moment to load a new webhook, and the first call may meet a cold function. */
const PROBE_PATIENCE_MS = 7000;
const TRY_EVERY_MINUTES = 10;

/** Writes one webhook configuration on a worker, unless it is as it should be. */
export async function installWebhooks(
  services: Services,
  owner: Owner,
  worker: Worker,
  name: string,
  registrations: readonly Registration[],
): Promise<void> {
  const root = await ensureRoot(services);
  const webhooks = registrations.map((each) =>
    webhookEntry(each, {
      url: webhookUrl(services.apiUrl, root, each.route, worker.name),
      caBundle: services.apiCaBundle,
    }),
  );
  const type = registrations[0]?.stage === "Validating" ? validatingWebhooks : mutatingWebhooks;
  const digest = shortHash(JSON.stringify(webhooks), 16);
  const stored = await worker.client.getMetadata(type, { name });
  if (stored?.annotations?.[DIGEST] === digest) return;
  const labels = { [MARK.installedBy]: "berth", [MARK.manager]: owner.managerUid };
  await worker.client.apply(type, { metadata: { name, labels, annotations: { [DIGEST]: digest } }, webhooks });
}

/** While it is being tried, a hook that does not work delays writes on the worker. So a lasting failure is tried seldom. */
function failureToKeep({ record }: Worker, nowMs: number): HookState | undefined {
  const hooked = record && conditionOf(record, "Hooked");
  if (hooked?.reason !== "ProbeFailed") return undefined;
  const minutes = Math.floor((nowMs - Date.parse(hooked.lastTransitionTime)) / 60_000);
  const isDue = minutes < TRY_EVERY_MINUTES || minutes % TRY_EVERY_MINUTES === 0;
  return isDue ? undefined : { mode: "Poll", reason: "ProbeFailed", message: hooked.message };
}

/** Whether a hook can be had says nothing about the worker's health: another webhook there may be what fails. */
const isObstacle = (error: unknown, { name }: Worker): error is RequestFailed =>
  cameFrom(error, name) && (isPassing(error) || isRefusal(error, 400, 403, 404, 422));

/** Installs the worker's change hook and tries it. One that does not work is taken off: it would only delay writes there. */
export async function ensureHook(services: Services, owner: Owner, worker: Worker): Promise<HookState> {
  const { client, name, record } = worker;
  const earlier = failureToKeep(worker, services.now());
  if (earlier) return earlier;
  try {
    const registrations = workerHookRegistrations({ ...owner, cluster: name });
    await retryingBriefly(() => installWebhooks(services, owner, worker, hookNameFor(owner, name), registrations));
  } catch (error) {
    if (!isObstacle(error, worker)) throw error;
    const why = error instanceof Refused ? error.explanation : error.message;
    return { mode: "Poll", reason: "CannotInstall", message: `The change hook cannot be installed: ${why}` };
  }
  let message = "Its API server does not reach Berth's endpoint.";
  try {
    const annotations = { [MARK.manager]: owner.managerUid, [MARK.cluster]: name };
    const probe = () => probeHook(client, "default", { [KUEUE.origin]: owner.origin }, annotations);
    if (await pollUntil(PROBE_PATIENCE_MS, () => retryingBriefly(probe))) return { mode: "Hook" };
  } catch (error) {
    if (!isObstacle(error, worker)) throw error;
    // The hook fails open, so this fault is not its own, and one that has worked stays.
    if (isPassing(error) && record?.status?.mode === "Hook") return { mode: "Hook" };
    message = `The dry run of a Job in the namespace default, which tries the hook, failed: ${messageOf(error)}`;
  }
  await client.delete(validatingWebhooks, { name: hookNameFor(owner, name) }).catch((error: unknown) => {
    if (!isObstacle(error, worker)) throw error;
  });
  return { mode: "Poll", reason: "ProbeFailed", message };
}
