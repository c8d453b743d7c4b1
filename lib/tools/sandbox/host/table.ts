import type { RequestListener, Server } from "node:http";
import { createRequire } from "node:module";
import { LOOPBACK, listen } from "../loopback.ts";
import { REGION, TABLE } from "./variables.ts";

export const tableClientOptions = (endpoint: string) => ({
  endpoint,
  region: REGION,
  credentials: { accessKeyId: "local", secretAccessKey: "local" },
});

/** Runs dynalite with its data in `path`, and gives what answers DynamoDB's requests. The history table exists then. */
export async function startTable(cleanup: AsyncDisposableStack, path: string): Promise<RequestListener> {
  const dynalite: (options: object) => Server = createRequire(import.meta.url)("dynalite");
  const { CreateTableCommand, DynamoDBClient, ResourceInUseException, waitUntilTableExists } = await import(
    "@aws-sdk/client-dynamodb"
  );
  const server = dynalite({ path, createTableMs: 0 });
  const client = new DynamoDBClient(tableClientOptions(`http://${LOOPBACK}:${await listen(server)}`));
  cleanup.defer(() => new Promise<void>((resolve) => server.close(() => resolve())));
  const keys = [
    ["pk", "HASH"],
    ["sk", "RANGE"],
  ] as const;
  const create = new CreateTableCommand({
    TableName: TABLE,
    BillingMode: "PAY_PER_REQUEST",
    AttributeDefinitions: keys.map(([AttributeName]) => ({ AttributeName, AttributeType: "S" })),
    KeySchema: keys.map(([AttributeName, KeyType]) => ({ AttributeName, KeyType })),
  });
  await client.send(create).catch((error: unknown) => {
    if (!(error instanceof ResourceInUseException)) throw error;
  });
  await waitUntilTableExists({ client, maxWaitTime: 20, minDelay: 0.05, maxDelay: 1 }, { TableName: TABLE });
  client.destroy();
  // Its own port is open to the machine's other users, so from here on it is reached through the host's secret path.
  server.removeAllListeners("connection").on("connection", (socket) => socket.destroy());
  return (request, response) => void server.emit("request", request, response);
}
