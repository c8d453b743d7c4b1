import { FIELD_MANAGER } from "../../model/api/names.ts";
import type { Labels } from "../../model/api/selector.ts";
import type { AdmissionRequest } from "../../model/webhooks/review.ts";
import type { KubeClient } from "./client.ts";

const PROBE_NAME = "berth-hook-probe";
export const PROBE_WARNING = "The change hook reached Berth.";

export const isProbe = ({ dryRun, name }: AdmissionRequest): boolean => dryRun === true && name === PROBE_NAME;

/** The name of the ConfigMap with which a deploy tries each webhook's address, and of the configuration that selects it. */
export const ROUTE_PROBE = "berth-probe";
export const ROUTE_PROBE_WARNING = "The probe reached Berth.";

export const isRouteProbe = ({ dryRun, kind, name }: AdmissionRequest): boolean =>
  dryRun === true && kind.kind === "ConfigMap" && name === ROUTE_PROBE;

/**
 * Creates a Job as a dry run, with metadata that the change hook selects. The hook's warning comes back only if the
 * API server reached `notify` with a good key. Throws if the API server refuses the Job.
 */
export async function probeHook(
  client: KubeClient,
  namespace: string,
  labels: Labels,
  annotations: Labels = {},
): Promise<boolean> {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
  const containers = [{ name: "probe", image: "berth.invalid/never-pulled", securityContext }];
  const body = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: PROBE_NAME, labels, annotations },
    spec: { suspend: true, template: { spec: { restartPolicy: "Never", containers } } },
  };
  const query = { dryRun: "All", fieldManager: `${FIELD_MANAGER}-probe` };
  const { warnings } = await client.connection.call("POST", `/apis/batch/v1/namespaces/${namespace}/jobs`, {
    body,
    query,
  });
  return warnings.includes(PROBE_WARNING);
}
