import { all, pollUntil } from "../../clients/async.ts";
import { Refused } from "../../clients/kube/errors.ts";
import { pathOf } from "../../clients/kube/paths.ts";
import { ROUTE_PROBE, ROUTE_PROBE_WARNING } from "../../clients/kube/probe.ts";
import { ensureRoot, webhookUrl } from "../../clients/manager/path-keys.ts";
import { validatingWebhooks } from "../../model/api/admission-registration.ts";
import { configMaps } from "../../model/api/core.ts";
import { digestOf } from "../../model/api/meta.ts";
import { messageOf } from "../../model/api/problems.ts";
import { ROUTES, type RouteName, webhookEntry } from "../../model/webhooks/registration.ts";
import { applyManifest, INSTALLED_BY_BERTH, toManifest } from "./manifest.ts";
import type { Installer } from "./ownership.ts";
import { registrationsFor } from "./webhooks.ts";

// A webhook that fails open hides why, and the others match only writes that the installer may not make. So for a
// moment each address gets an entry that fails closed, and that matches nothing but one labelled ConfigMap.

const SELECTOR = "berth.dev/probe";
/** An API server takes a moment to load a new configuration, which does not count against the webhooks. */
const LOAD_MS = 10_000;
const NOT_CALLED = "it was not called, or something else answered";

interface Probe {
  readonly route: RouteName;
  readonly url: string;
  /** Follows from the address, so that no entry of an earlier deploy answers in its place. */
  readonly labels: Readonly<Record<string, string>>;
}

function entryFor({ parameters, apiCaBundle }: Installer, { route, url, labels }: Probe) {
  return webhookEntry(
    {
      stage: "Validating",
      route,
      name: `${route.toLowerCase()}.probe.berth.dev`,
      rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] }],
      failurePolicy: "Fail",
      sideEffects: "None",
      timeoutSeconds: 10,
      objectSelector: { matchLabels: labels },
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": parameters.namespace } },
    },
    { url, caBundle: apiCaBundle },
  );
}

/** Gives the cause if the API server did not get the function's answer. */
async function faultOf({ manager, parameters: { namespace } }: Installer, { labels }: Probe) {
  const body = { metadata: { name: ROUTE_PROBE, labels: { ...INSTALLED_BY_BERTH, ...labels } } };
  try {
    const path = pathOf(configMaps, { namespace });
    const { warnings } = await manager.connection.call("POST", path, { body, query: { dryRun: "All" } });
    return warnings.includes(ROUTE_PROBE_WARNING) ? undefined : NOT_CALLED;
  } catch (error) {
    return error instanceof Refused ? error.explanation : messageOf(error);
  }
}

function describeFaults({ apiUrl }: Installer, faults: ReadonlyMap<Probe, string>, total: number): string {
  const functions = new Set([...faults.keys()].map(({ route }) => ROUTES[route].function));
  const [cause] = faults.values();
  const advice =
    faults.size === total
      ? `Its control plane must reach ${apiUrl} and trust its certificate.`
      : "The function's log may say why. One that reads the manager needs the runtime's access to it.";
  return `The manager's API server gets no answer from the webhooks of ${[...functions].join(", ")}: ${cause}. ${advice}`;
}

/**
 * Has the API server call the address of every webhook, with its key and certificate. Throws with the cause unless all
 * answer within `patienceMs`, which covers cold starts and rights that are not yet in force.
 */
export async function probeWebhooks(installer: Installer, patienceMs: number): Promise<void> {
  const { manager, apiUrl, apiCaBundle } = installer;
  const root = await ensureRoot(installer);
  const routes = new Set((await registrationsFor(installer)).map(({ route }) => route));
  const probes = [...routes].map((route): Probe => {
    const url = webhookUrl(apiUrl, root, route);
    return { route, url, labels: { [SELECTOR]: digestOf([url, apiCaBundle]) } };
  });
  const metadata = { name: ROUTE_PROBE };
  const webhooks = probes.map((probe) => entryFor(installer, probe));
  const faults = new Map(probes.map((probe) => [probe, ""]));
  const tryOnce = async (probe: Probe) => {
    const fault = await faultOf(installer, probe);
    if (fault === undefined) faults.delete(probe);
    else faults.set(probe, fault);
  };
  const tryAll = async () => {
    // Each time, since another deploy may just have finished with it.
    await applyManifest(manager, toManifest(validatingWebhooks, { metadata, webhooks }));
    await all([...faults.keys()].map(tryOnce));
    return !faults.size;
  };
  try {
    await pollUntil(LOAD_MS, async () => (await tryAll()) || ![...faults.values()].includes(NOT_CALLED));
    if (faults.size) await pollUntil(patienceMs, tryAll);
  } finally {
    await manager.delete(validatingWebhooks, metadata);
  }
  if (faults.size) throw new Error(describeFaults(installer, faults, probes.length));
}
