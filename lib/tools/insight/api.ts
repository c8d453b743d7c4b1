import { request } from "node:https";
import { Connection } from "../../clients/kube/connection.ts";
import type { Transport } from "../../clients/kube/transport.ts";
import type { Info } from "../../clients/manager/info.ts";

const CALL_DEADLINE_MS = 30_000;

/** It sends none of the user's credentials. */
export function connectToApi({ apiUrl, apiCaBundle }: Info): Connection {
  const trust = apiCaBundle ? { ca: Buffer.from(apiCaBundle, "base64") } : {};
  const transport: Transport = ({ path, body, ...options }) =>
    new Promise((resolve, reject) => {
      request(apiUrl + path, { ...options, ...trust }, resolve)
        .on("error", reject)
        .end(body);
    });
  return new Connection("Berth's API", transport, CALL_DEADLINE_MS);
}
