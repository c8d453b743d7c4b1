import { keyedWebhook } from "../lib/clients/lambda/keyed-webhook.ts";
import { onReview } from "../lib/clients/lambda/on-review.ts";
import { mutateJob } from "../lib/controllers/mutate-job/mutate-job.ts";

export const handler = onReview(keyedWebhook("mutateJob", mutateJob));
