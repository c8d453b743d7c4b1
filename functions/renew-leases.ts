import { onSchedule } from "../lib/clients/lambda/on-event.ts";
import { renewLeases } from "../lib/controllers/renew-leases/renew-leases.ts";

export const handler = onSchedule(renewLeases);
