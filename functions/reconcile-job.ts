import { onEvent } from "../lib/clients/lambda/on-event.ts";
import { reconcileJob } from "../lib/controllers/reconcile-job/reconcile-job.ts";

export const handler = onEvent("JobChanged", reconcileJob);
