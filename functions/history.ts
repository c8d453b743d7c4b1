import { managerClient } from "../lib/clients/lambda/manager.ts";
import { onRequest, parseBody } from "../lib/clients/lambda/on-request.ts";
import { settings } from "../lib/clients/services.ts";
import { serveHistory } from "../lib/controllers/history/serve.ts";
import { historyInquiry } from "../lib/model/history/questions.ts";

export const handler = onRequest(async (event) => {
  const asked = parseBody(event, "request for history", historyInquiry);
  return serveHistory({ ...settings(), manager: await managerClient() }, asked);
});
