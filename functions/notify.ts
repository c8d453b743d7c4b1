import { putEvents } from "../lib/clients/aws/bus.ts";
import { isProbe, PROBE_WARNING } from "../lib/clients/kube/probe.ts";
import { keyedWebhook } from "../lib/clients/lambda/keyed-webhook.ts";
import { onReview } from "../lib/clients/lambda/on-review.ts";
import { settings } from "../lib/clients/services.ts";
import { eventsFor } from "../lib/controllers/notify/notify.ts";
import { allow } from "../lib/model/webhooks/review.ts";

export const handler = onReview(
  keyedWebhook("notify", async ({ cluster }, request) => {
    if (isProbe(request)) return { allowed: true, warnings: [PROBE_WARNING] };
    if (!request.dryRun) await putEvents(settings().bus, eventsFor(cluster, request), 0);
    return allow;
  }),
);
