import { onEvent, onSchedule, onScheduleOrEvent } from "../lib/clients/lambda/on-event.ts";
import { catchUp } from "../lib/controllers/sweep/catch-up.ts";
import { sweep } from "../lib/controllers/sweep/sweep.ts";

export const handler = onScheduleOrEvent(onSchedule(sweep), onEvent("SweepDue", catchUp));
