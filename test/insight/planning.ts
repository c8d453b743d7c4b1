import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { parseParameters } from "../../lib/model/api/parameters.ts";
import { describeDiagnostic } from "../../lib/tools/insight/plan/diagnostics.ts";
import { readSources } from "../../lib/tools/insight/plan/files.ts";
import { plan } from "../../lib/tools/insight/plan/plan.ts";
import { aFolder } from "../local/berth.ts";

export const example = (path) => readFileSync(join(import.meta.dirname, "../../examples", path), "utf8");

/** Each file is its text, or what `readSources` gives. Texts are named 1.yaml, 2.yaml and so on. */
export const planOf = (...given) => planWith({}, ...given);

/** As `planOf`, for a deployment with these parameters. */
export async function planWith(params, ...given) {
  const files = given.map((file, at) => (typeof file === "string" ? { name: `${at + 1}.yaml`, text: file } : file));
  // The webhooks remember a manager's queues for a moment, and each plan here is another manager.
  const nowMs = Date.now() + 3_600_000;
  vi.setSystemTime(nowMs);
  const { report, mistakes = [] } = await plan({
    files,
    namespace: "default",
    parameters: parseParameters(params),
    nowMs,
  });
  return {
    ...report,
    mistakes: mistakes.map(describeDiagnostic),
    warnings: report?.warnings.map(describeDiagnostic),
    outcomes: report && Object.fromEntries(report.jobs.map(({ name, outcome }) => [name, outcome])),
  };
}

export function onDisk(bytes) {
  const path = join(aFolder(), "manifests.yaml");
  writeFileSync(path, bytes);
  return readSources(path);
}

const KUEUE = "apiVersion: kueue.x-k8s.io/v1beta2";

/** LocalQueue and ClusterQueue `name`. `more` is further lines of the latter's spec. */
export const aQueue = (name, cpu, more = "") => `${KUEUE}
kind: ClusterQueue
metadata:
  name: ${name}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: general
          resources:
            - name: cpu
              nominalQuota: ${cpu}
  ${more}
---
${KUEUE}
kind: LocalQueue
metadata: { name: ${name} }
spec: { clusterQueue: ${name} }
`;

export const BASICS = `${KUEUE}
kind: ResourceFlavor
metadata: { name: general }
---
${KUEUE}
kind: WorkloadPriorityClass
metadata: { name: urgent }
value: 10
`;

export const aJob = (name, cpu, { queue = "main", label = "" } = {}) => `apiVersion: batch/v1
kind: Job
metadata:
  name: ${name}
  labels:
    kueue.x-k8s.io/queue-name: ${queue}
    ${label}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          resources:
            requests:
              cpu: ${cpu}
`;

export const together = (...documents) => documents.join("---\n");
