import { all } from "../../clients/async.ts";
import { isAllowed } from "../../clients/kube/access.ts";
import { isRefusal } from "../../clients/kube/errors.ts";
import { recentProvisioningChecks } from "../../clients/manager/provisioning.ts";
import type { Services } from "../../clients/services.ts";
import type { Worker } from "../../clients/worker/connect.ts";
import type { Verdict } from "../../model/api/conditions.ts";
import { podTemplates, provisioningRequests, REQUEST_VERBS } from "../../model/api/provisioning.ts";

const verdict = (reason: string, message: string): Verdict => ({
  type: "Provisions",
  holds: reason === "Served",
  reason,
  message,
});

/** The condition `Provisions`. A worker is asked only while the manager has a provisioning check. */
export async function checkProvisioning({ manager }: Services, { client }: Worker): Promise<Verdict | undefined> {
  if (!(await recentProvisioningChecks(manager)).length) return undefined;
  const asked = [provisioningRequests, podTemplates].flatMap(({ group, plural }) =>
    REQUEST_VERBS.map(async (verb) => ((await isAllowed(client, { verb, group, resource: plural })) ? [] : plural)),
  );
  const lacking = [...new Set((await all(asked)).flat())];
  if (lacking.length) return verdict("RightsMissing", `Berth lacks its rights on ${lacking.join(" and ")}.`);
  try {
    await client.listMetadata(provisioningRequests, { namespace: "default" });
    return verdict("Served", "Berth can make ProvisioningRequests there.");
  } catch (error) {
    if (!isRefusal(error, 404)) throw error;
    return verdict("NotServed", `It does not serve ProvisioningRequests of ${provisioningRequests.group}/v1.`);
  }
}
