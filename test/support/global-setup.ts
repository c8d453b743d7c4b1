import { createServer } from "node:http";
import { pathOf } from "../../lib/clients/kube/paths.ts";
import { apiVersionOf } from "../../lib/model/api/meta.ts";
import { messageOf } from "../../lib/model/api/problems.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { LOOPBACK, serve } from "../../lib/tools/sandbox/loopback.ts";
import { startFleet, type TestFleet } from "./fleet.ts";
import { eventually } from "./wait.ts";

/** An API server loads policies a moment after they are stored, in that order. This warning comes from the last for Workloads and jobs. */
async function untilPoliciesHold({ manager }: TestFleet): Promise<void> {
  const spec = { podSets: [{ template: {} }], preemptionGates: [{ name: "probe" }] };
  const body = { apiVersion: apiVersionOf(workloads), kind: workloads.kind, metadata: { name: "probe" }, spec };
  const path = pathOf(workloads, { namespace: "default" });
  await eventually("the policies hold", async () => {
    const { warnings } = await manager.client.connection.call("POST", path, { body, query: { dryRun: "All" } });
    return warnings;
  });
}

/** The shared fleet starts when a test first asks for it, so a file that brings its own clusters does not wait. */
export default async function setup() {
  const cleanup = new AsyncDisposableStack();
  let starting: ReturnType<typeof startFleet> | undefined;
  const starter = createServer((_, response) => {
    starting ??= startFleet();
    starting
      .then((fleet) => untilPoliciesHold(fleet).then(() => response.end(fleet.directory)))
      .catch((error) => response.writeHead(500).end(messageOf(error)));
  });
  process.env.BERTH_TEST_FLEET_STARTER = `http://${LOOPBACK}:${await serve(cleanup, starter)}`;
  return async () => {
    await cleanup.disposeAsync();
    await (await starting?.catch(() => undefined))?.stop();
  };
}
