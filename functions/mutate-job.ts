import { keyedWebhook } from "../lib/clients/lambda/keyed-webhook.ts";
import { onReview } from "../lib/clients/lambda/on-review.ts";
import { mutate } from "../lib/controllers/mutate-job/mutate.ts";

export const handler = onReview(keyedWebhook("mutateJob", mutate), keyedWebhook("mutateOnWorker", mutate));
