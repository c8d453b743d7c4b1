import { onEvent } from "../lib/clients/lambda/on-event.ts";
import { reconcileQueues } from "../lib/controllers/reconcile-queue/reconcile.ts";

export const handler = onEvent("QueueChanged", reconcileQueues);
