import type { KubeClient } from "../../../clients/kube/client.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { workloadPriorityClasses } from "../../../model/api/kueue.ts";
import { displayName } from "../../../model/api/meta.ts";
import { KUEUE } from "../../../model/api/names.ts";
import { type Workload, workloads } from "../../../model/api/workload.ts";
import { describeJob, type Job } from "../../../model/jobs/job.ts";
import { resourceOf } from "../../../model/jobs/kinds.ts";
import { isIn } from "../../../model/workload/phase.ts";
import { openManager } from "../connect.ts";
import type { SelectionOptions } from "../options.ts";
import { changeEach, type Outcome, outcome } from "./changes.ts";
import { findJob, listJobs, splitName, workloadOf } from "./find-jobs.ts";
import { namesQueue, setStopPolicy } from "./queues.ts";

const FINISHED = "has finished, and is left as it is";

/** On condition of its UID alone: what the user asked for holds whatever its status has become meanwhile. */
const itself = ({ metadata }: Job["object"] | Workload) => ({ ...metadata, resourceVersion: "" });

interface Handlers {
  job(manager: KubeClient, job: Job): Promise<string>;
  /** For a name that is not a job's. */
  other?(manager: KubeClient, namespace: string, written: string): Promise<Outcome> | undefined;
}

async function changeJobs(names: readonly string[], options: SelectionOptions, handlers: Handlers): Promise<void> {
  const { manager, namespace } = openManager(options);
  const scope = options.allNamespaces ? undefined : namespace;
  const selected = names.length ? [] : await listJobs(manager, scope, options.selector);
  const unfinished = selected.filter(({ kind, object }) => !kind.outcome(object));
  await changeEach(options, [...new Set(names), ...unfinished], async (item) => {
    const other = typeof item === "string" ? handlers.other?.(manager, namespace, item) : undefined;
    if (other) return other;
    const job = typeof item === "string" ? await findJob(manager, namespace, item) : item;
    const { kind, object } = job;
    return outcome(kind, object.metadata, kind.outcome(object) ? FINISHED : await handlers.job(manager, job));
  });
}

async function requireWorkload(manager: KubeClient, job: Job): Promise<Workload> {
  const workload = await workloadOf(manager, job);
  if (!workload) throw new Error(`${describeJob(job)} has no Workload yet. Try again, or ask \`berth why\`.`);
  return workload;
}

async function activate(manager: KubeClient, workload: Workload, active: boolean): Promise<string> {
  if (isIn(workload, "Finished")) return FINISHED;
  if (workload.spec.active === active) return active ? "is not stopped" : "is stopped already";
  await manager.patch(workloads, itself(workload), { spec: { active } });
  return active ? "resumed" : "stopped";
}

async function activateNamed(manager: KubeClient, key: { namespace: string; name: string }, active: boolean) {
  const workload = await manager.get(workloads, key);
  if (!workload) throw new Error(`Workload ${displayName(key)} does not exist.`);
  return outcome(workloads, key, await activate(manager, workload, active));
}

export function setActive(active: boolean, names: readonly string[], options: SelectionOptions): Promise<void> {
  return changeJobs(names, options, {
    job: async (manager, job) => activate(manager, await requireWorkload(manager, job), active),
    other(manager, namespace, written) {
      const { kind = "", name } = splitName(written);
      if (["workload", "workloads", "kwl"].includes(kind)) return activateNamed(manager, { namespace, name }, active);
      if (kind === "podgroup") return activateNamed(manager, { namespace, name }, active);
      return namesQueue(kind) ? setStopPolicy(manager, namespace, written, active ? "resumed" : "stopped") : undefined;
    },
  });
}

export function cancel(names: readonly string[], options: SelectionOptions): Promise<void> {
  return changeJobs(names, options, {
    job: (manager, { kind, object }) => manager.delete(kind, itself(object)).then(() => "cancelled"),
  });
}

async function setClass(manager: KubeClient, job: Job, name: string): Promise<string> {
  if (job.object.metadata.labels?.[KUEUE.priorityClass] === name) return `has the class ${name} already`;
  const patch = { metadata: { labels: { [KUEUE.priorityClass]: name } } };
  await manager.patch(resourceOf(job.kind), itself(job.object), patch);
  return `given the class ${name}`;
}

async function setPriority(manager: KubeClient, job: Job, priority: number): Promise<string> {
  const named = job.object.metadata.labels?.[KUEUE.priorityClass];
  if (named) throw new Error(`${describeJob(job)} takes its priority from the class ${named}. Use --class.`);
  await manager.patch(workloads, itself(await requireWorkload(manager, job)), { spec: { priority } });
  return `given the priority ${priority}`;
}

async function requireClass(manager: KubeClient, name: string): Promise<void> {
  // A user may use classes without being allowed to list them.
  const known = (await ignoring([403], manager.listMetadata(workloadPriorityClasses)))?.map((each) => each.name);
  if (known && !known.includes(name))
    throw new Error(`There is no WorkloadPriorityClass ${name}. This cluster has ${known.join(", ") || "none"}.`);
}

export async function prioritize(
  names: readonly string[],
  options: SelectionOptions & { readonly class?: string; readonly priority?: number },
): Promise<void> {
  const { class: name, priority = 0 } = options;
  if (name) await requireClass(openManager(options).manager, name);
  await changeJobs(names, options, {
    job: (manager, job) => (name ? setClass(manager, job, name) : setPriority(manager, job, priority)),
  });
}
