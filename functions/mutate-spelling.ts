import { onReview, openWebhook } from "../lib/clients/lambda/on-review.ts";
import { reviewSpelling } from "../lib/controllers/mutate-spelling/respell.ts";

export const handler = onReview(openWebhook("mutateSpelling", reviewSpelling));
