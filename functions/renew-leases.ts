import { renewLeases } from "../lib/clusters/renew-leases.ts";
import { onSchedule } from "../lib/runtime/on-event.ts";

export const handler = onSchedule(renewLeases);
