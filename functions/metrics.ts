import { managerClient } from "../lib/clients/lambda/manager.ts";
import { onRequest } from "../lib/clients/lambda/on-request.ts";
import { settings } from "../lib/clients/services.ts";
import { scrape } from "../lib/controllers/metrics/scrape.ts";

export const handler = onRequest(async ({ headers }) =>
  scrape({ ...settings(), manager: await managerClient() }, headers?.authorization),
);
