import { onReview, openWebhook } from "../lib/clients/lambda/on-review.ts";
import { reviewKueueObject } from "../lib/controllers/validate/findings.ts";
import { validateQueueWebhook } from "../lib/controllers/validate/volcano-queue.ts";

export const handler = onReview(openWebhook("validateKueue", reviewKueueObject), validateQueueWebhook);
