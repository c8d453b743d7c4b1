import { createServer } from "node:https";
import { onTestFinished } from "vitest";
import { pathOf } from "../../lib/clients/kube/paths.ts";
import { mutatingWebhooks } from "../../lib/model/api/admission-registration.ts";
import { conditionOf } from "../../lib/model/api/conditions.ts";
import { kubeEvents } from "../../lib/model/api/core.ts";
import { workloadPriorityClasses } from "../../lib/model/api/kueue.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { replyTo } from "../../lib/model/webhooks/review.ts";
import { loopbackCertificate } from "../../lib/tools/sandbox/certificate.ts";
import { LOOPBACK, listen } from "../../lib/tools/sandbox/loopback.ts";

/** The labels of a job with this priority. */
export async function priority(s, value) {
  const name = `${s.namespace}-${value}`;
  await s.create(workloadPriorityClasses, { metadata: { name }, value });
  return { [KUEUE.priorityClass]: name };
}

export const pinned = (...clusters) => ({ annotations: { "berth.dev/clusters": clusters.join() } });

/** Waits until the job's Workload gives a reason for waiting that matches, and gives that reason. */
export const waitsBecause = (s, name, pattern) =>
  s.eventually(`${name} waits because of ${pattern}`, async () => {
    const reserved = conditionOf(await s.workload(name), "QuotaReserved");
    if (reserved?.status === "False" && pattern.test(reserved.message)) return reserved.message;
    throw new Error(JSON.stringify(reserved));
  });

export async function patchWorkload(s, name, patch) {
  const { metadata } = await s.eventually(`a Workload for ${name}`, () => s.workload(name));
  return s.manager.client.patch(workloads, { namespace: s.namespace, name: metadata.name }, patch);
}

export async function eventsOf(s, name) {
  const query = { fieldSelector: `involvedObject.name=${name}` };
  const { items } = await s.manager.client.json("GET", pathOf(kubeEvents, { namespace: s.namespace }), { query });
  return items.map(({ reason, message }) => `${reason}: ${message}`);
}

/** As `webhookOn`, for pods alone. `answer` is given the pod, and undefined from it allows the pod as it is. */
export const podWebhookOn = (s, cluster, answer) =>
  webhookOn(
    s,
    cluster,
    async ({ request }) =>
      (request.kind.kind === "Pod" && (await answer(request.object, request))) || { allowed: true },
    [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] }],
  );

/** What the job's Workload has reserved for its first pod set. */
export const chargeOf = async (s, name) => (await s.workload(name)).status.admission.podSetAssignments[0].resourceUsage;

/**
 * Serves a mutating webhook for the Jobs that one cluster creates in the scene's namespace, and for any `moreRules`, and
 * waits until it is in force. `answer` may be a function of the review.
 */
export async function webhookOn(s, cluster, answer, moreRules = []) {
  const { cert, key } = await loopbackCertificate("test-webhook");
  let called = false;
  const server = createServer({ cert, key }, async (request, response) => {
    const review = JSON.parse(Buffer.concat(await request.toArray()));
    called = true;
    const reply = replyTo(review, typeof answer === "function" ? await answer(review) : answer);
    response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  });
  const url = `https://${LOOPBACK}:${await listen(server)}/`;
  onTestFinished(() => void server.close().closeAllConnections());
  const webhook = {
    name: "site.example.com",
    clientConfig: { url, caBundle: Buffer.from(cert).toString("base64") },
    rules: [{ apiGroups: ["batch"], apiVersions: ["v1"], resources: ["jobs"], operations: ["CREATE"] }, ...moreRules],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": s.namespace } },
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  await s.create(mutatingWebhooks, { metadata: { name: s.namespace }, webhooks: [webhook] }, cluster);
  const body = { metadata: { name: "trial" }, spec: { template: { spec: { containers: [{ name: "main" }] } } } };
  await s.eventually("the webhook is called", async () => {
    const path = `/apis/batch/v1/namespaces/${s.namespace}/jobs`;
    await cluster.client.json("POST", path, { body, query: { dryRun: "All" } }).catch(() => {});
    return called;
  });
}
