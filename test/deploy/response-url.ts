import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { LOOPBACK, listen } from "../../lib/tools/sandbox/loopback.ts";

/** Stands for CloudFormation's presigned URL, which takes a PUT with no content type. It fails `faults` times first. */
export async function responseUrl(faults = 0) {
  const answers = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (request.method !== "PUT" || request.headers["content-type"]) response.statusCode = 403;
    else if (faults-- > 0) response.statusCode = 503;
    else answers.push(body);
    response.end();
  });
  const url = `http://${LOOPBACK}:${await listen(server)}/response?signature=s`;
  onTestFinished(() => void server.close().closeAllConnections());
  return { url, answers };
}
