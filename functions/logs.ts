import { managerClient } from "../lib/clients/lambda/manager.ts";
import { onRequest, parseBody } from "../lib/clients/lambda/on-request.ts";
import { settings } from "../lib/clients/services.ts";
import { inquiry } from "../lib/controllers/logs/protocol.ts";
import { serveInquiry } from "../lib/controllers/logs/serve.ts";

export const handler = onRequest(async (event) => {
  const asked = parseBody(event, "request for logs", inquiry);
  return serveInquiry({ ...settings(), manager: await managerClient() }, asked);
});
