import { request } from "node:https";
import { text } from "node:stream/consumers";
import { KEYS_SECRET, webhookUrl } from "../../lib/clients/manager/path-keys.ts";
import { secrets } from "../../lib/model/api/core.ts";

export async function rootsOf({ manager }) {
  return (await manager.client.get(secrets, { namespace: "kueue-system", name: KEYS_SECRET })).data;
}

export const urlOf = async (fleet, route, cluster?) =>
  webhookUrl(fleet.apiUrl, (await rootsOf(fleet)).current, route, cluster);

/** Calls one of the fleet's own routes. */
export function post({ apiCertificate }, url, body) {
  return new Promise((resolve, reject) => {
    request(url, { method: "POST", ca: apiCertificate }, async (response) =>
      resolve({ status: response.statusCode, body: JSON.parse(await text(response)) }),
    )
      .on("error", reject)
      .end(typeof body === "string" ? body : JSON.stringify(body));
  });
}

export const aReview = (fields = {}) => ({
  apiVersion: "admission.k8s.io/v1",
  kind: "AdmissionReview",
  request: {
    uid: "review",
    kind: { group: "batch", version: "v1", kind: "Job" },
    resource: { group: "batch", version: "v1", resource: "jobs" },
    operation: "UPDATE",
    ...fields,
  },
});
