import { onSchedule } from "../lib/clients/lambda/on-event.ts";
import { collectGarbage } from "../lib/controllers/collect-garbage/collect-garbage.ts";

export const handler = onSchedule(collectGarbage);
