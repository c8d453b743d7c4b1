import { onEvent } from "../lib/clients/lambda/on-event.ts";
import { dispatchWorkload } from "../lib/controllers/dispatch/dispatch.ts";

export const handler = onEvent("DispatchDue", dispatchWorkload);
