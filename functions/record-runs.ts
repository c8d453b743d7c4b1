import { onSchedule } from "../lib/clients/lambda/on-event.ts";
import { recordRuns } from "../lib/controllers/record-runs/record-runs.ts";

export const handler = onSchedule(recordRuns);
