import { onEvent } from "../lib/clients/lambda/on-event.ts";
import { admit } from "../lib/controllers/admit/admit.ts";

export const handler = onEvent("AdmissionDue", admit);
