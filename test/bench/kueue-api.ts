/** Plain JSON in and out: the driver shares its cores with what it measures, so it parses as little as it can. */
import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import { ignoring } from "../../lib/clients/kube/errors.ts";
import { holds } from "../../lib/model/api/conditions.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import type { Cluster } from "../../lib/tools/sandbox/clusters/cluster.ts";
import { eventually } from "../support/wait.ts";

export const KUEUE_API = `/apis/${KUEUE.group}/v1beta2`;

export const newName = (): string => `bench-${randomBytes(3).toString("hex")}`;

export const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

export const mergePatch = ({ client }: Cluster, path: string, body: object) =>
  client.connection.call("PATCH", path, { body, contentType: "application/merge-patch+json" });

export function createKueue({ client }: Cluster, kind: string, metadata, spec?: object, fieldManager?: string) {
  const place = metadata.namespace ? `/namespaces/${metadata.namespace}` : "";
  const body = { apiVersion: `${KUEUE.group}/v1beta2`, kind, metadata, spec };
  return client.connection.call("POST", `${KUEUE_API}${place}/${kind.toLowerCase()}s`, {
    body,
    query: { fieldManager },
  });
}

export const createNamespace = ({ client }: Cluster, name: string) =>
  client.connection.call("POST", "/api/v1/namespaces", { body: { metadata: { name } } });

export const servesKueue = async ({ client }: Cluster) => Boolean(await ignoring([404], client.json("GET", KUEUE_API)));

/** A ClusterQueue, and LocalQueue `main` in the namespace of the same name. Resolves when it is active. */
export async function createQueue(cluster: Cluster, name: string, flavor: string, quota: object, spec = {}) {
  const flavors = [{ name: flavor, resources: [{ name: "cpu", ...quota }] }];
  const resourceGroups = [{ coveredResources: ["cpu"], flavors }];
  await createKueue(cluster, "ClusterQueue", { name }, { namespaceSelector: {}, resourceGroups, ...spec });
  await createKueue(cluster, "LocalQueue", { namespace: name, name: "main" }, { clusterQueue: name });
  await eventually(`ClusterQueue ${name} is active on ${cluster.name}`, async () =>
    holds(await cluster.client.json("GET", `${KUEUE_API}/clusterqueues/${name}`), "Active"),
  );
}

/** The spec of a Workload that has no job. */
export function bareWorkload(cpu: number, priority = 0) {
  const containers = [{ name: "main", image: "example.com/task", resources: { requests: { cpu: String(cpu) } } }];
  const template = { spec: { restartPolicy: "Never", containers } };
  return { queueName: "main", priority, podSets: [{ name: "main", count: 1, template }] };
}

/** Reports changes from now until `signal`. A watch that fails ends the run, whose figures would be wrong. */
export async function watch({ name, client }: Cluster, path: string, signal: AbortSignal, onChange) {
  let { resourceVersion } = (await client.json("GET", path, { query: { limit: 1 } })).metadata;
  async function follow(): Promise<void> {
    // An API server drops a watcher that falls behind.
    while (!signal.aborted) {
      const input = await client.connection.open("GET", path, { query: { watch: true, resourceVersion } }, signal);
      for await (const line of createInterface({ input })) {
        const { type, object } = JSON.parse(line);
        if (type === "ERROR") throw new Error(`${name}: watch ${path}: ${object.message}`);
        resourceVersion = object.metadata.resourceVersion;
        onChange(object, type);
      }
    }
  }
  follow().catch((error) => {
    if (!signal.aborted) throw error;
  });
}
