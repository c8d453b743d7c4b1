import { onReview, openWebhook } from "../lib/clients/lambda/on-review.ts";
import { defaultQueue } from "../lib/controllers/mutate-queue/defaults.ts";

export const handler = onReview(openWebhook("mutateQueue", defaultQueue));
