import { definitionsFrom } from "../../lib/model/api/definitions.ts";
import { clusterQueues, localQueues, resourceFlavors } from "../../lib/model/api/kueue.ts";
import { parseParameters } from "../../lib/model/api/parameters.ts";
import { workloads } from "../../lib/model/api/workload.ts";
import { Catalog } from "../../lib/scheduling/admission/catalog.ts";
import { quotaIn } from "../support/objects.ts";

export const aCatalog = (definitions = {}) =>
  new Catalog({ ...definitionsFrom(() => []), ...definitions }, parseParameters({}));

/** LocalQueue default/main, in ClusterQueue "research" of one CPU. */
export const oneQueue = () =>
  aCatalog({
    namespaces: [{ metadata: { name: "default" } }],
    flavors: [resourceFlavors.schema.parse({ metadata: { name: "general" }, spec: {} })],
    localQueues: [
      localQueues.schema.parse({
        metadata: { namespace: "default", name: "main" },
        spec: { clusterQueue: "research" },
      }),
    ],
    clusterQueues: [
      clusterQueues.schema.parse({
        metadata: { name: "research" },
        spec: { namespaceSelector: {}, resourceGroups: quotaIn("general", { cpu: "1" }) },
      }),
    ],
  });

export function aWorkload(name, createdAtSeconds = 0) {
  const containers = [{ name: "main", resources: { requests: { cpu: "2" } } }];
  const creationTimestamp = new Date(createdAtSeconds * 1000).toISOString();
  return workloads.schema.parse({
    metadata: { namespace: "default", name, uid: name, resourceVersion: "1", creationTimestamp },
    spec: { queueName: "main", podSets: [{ name: "main", count: 1, template: { spec: { containers } } }] },
  });
}

/** Objects for the dashboard to report on, for sizes and failures that would take a cluster minutes to reach. */
export function aSource(catalog, held = []) {
  const source = {
    followers: 0,
    catalog,
    workloads: held,
    gaps: [],
    follow: (stop, onChange) =>
      new Promise((resolve, reject) => {
        source.followers++;
        source.fail = reject;
        source.replace = (next) => {
          source.workloads = next;
          onChange();
        };
        stop.addEventListener("abort", () => resolve(source.followers--));
      }),
  };
  return source;
}
