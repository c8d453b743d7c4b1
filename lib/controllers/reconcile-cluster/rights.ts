import { all } from "../../clients/async.ts";
import { isAllowed } from "../../clients/kube/access.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import type { Verdict } from "../../model/api/conditions.ts";

/** The rights on pods that a worker can do without, each with what is lost. The first release granted none of them. */
const ON_PODS = {
  create: "to try pods in a dry run: charges and placement go by the template, and refusals show only after the start",
  patch: "to pin a gang's pods to their nodes",
  delete: "to replace waiting pods that are pinned to a failed node",
};

/** The condition `Authorized`. */
export async function checkRights({ client }: Worker): Promise<Verdict> {
  const lacks = await all(
    Object.entries(ON_PODS).map(async ([verb, purpose]) =>
      (await isAllowed(client, { verb, group: "", resource: "pods" }))
        ? []
        : `Berth lacks "${verb}" on pods, ${purpose}.`,
    ),
  );
  const message = lacks.flat().join(" ");
  const reason = message ? "RightsMissing" : "RightsGranted";
  return { type: "Authorized", holds: !message, reason, message: message || "Berth has its rights on pods." };
}
