import { apiGroup } from "../../lib/model/api/meta.ts";
import { KUEUE } from "../../lib/model/api/names.ts";
import { jobs } from "../support/objects.ts";

const apps = apiGroup("apps", "v1");
export const deployments = apps("Deployment", "deployments", "Namespaced", jobs.schema);
export const statefulSets = apps("StatefulSet", "statefulsets", "Namespaced", jobs.schema);

const containers = (cpu) => [{ name: "main", image: "example.com/task", resources: { requests: { cpu } } }];

export function aPod(name, { group, size, cpu = "1", labels, annotations, spec } = {}) {
  const metadata = {
    name,
    labels: { [KUEUE.queueName]: "main", app: group ?? name, ...(group && { [KUEUE.podGroup]: group }), ...labels },
    annotations: { ...(size && { [KUEUE.podGroupSize]: String(size) }), ...annotations },
  };
  return { metadata, spec: { restartPolicy: "Never", containers: containers(cpu), ...spec } };
}

export function aService(name, replicas, { labels, spec } = {}) {
  const template = { metadata: { labels: { app: name } }, spec: { containers: containers("1") } };
  return {
    metadata: { name, labels: { [KUEUE.queueName]: "main", ...labels } },
    spec: { replicas, selector: { matchLabels: { app: name } }, template, ...spec },
  };
}

export const PREEMPTS = { preemption: { withinClusterQueue: "LowerPriority" } };
