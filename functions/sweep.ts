import { onEvent, onSchedule, onScheduleOrEvent } from "../lib/runtime/on-event.ts";
import { catchUp } from "../lib/sweep/catch-up.ts";
import { sweep } from "../lib/sweep/sweep.ts";

export const handler = onScheduleOrEvent(onSchedule(sweep), onEvent("SweepDue", catchUp));
