import { all } from "../../clients/async.ts";
import type { KubeClient } from "../../clients/kube/client.ts";
import { ignoring } from "../../clients/kube/errors.ts";
import type { Workload } from "../../model/api/kueue/workload.ts";
import { controllerOf } from "../../model/api/meta.ts";
import { messageOf } from "../../model/api/problems.ts";
import { type Job, jobNameOf } from "../../model/jobs/job.ts";
import { JOB_KINDS, resourceOf } from "../../model/jobs/kinds.ts";
import { lostSinceOf } from "../insight/clusters.ts";
import { identityOf } from "../insight/jobs.ts";
import { whyNoWorkload } from "../insight/no-workload.ts";
import { mayHavePods, PodReader } from "../insight/pod-reader.ts";
import { podAdvice } from "../insight/pod-trouble.ts";
import { type FleetSource, openFleet } from "../insight/source.ts";
import { explainJob } from "../insight/why.ts";
import { type ConnectOptions, connect } from "./connect.ts";
import { type OutputOptions, print } from "./output/format.ts";
import { warn } from "./output/text.ts";
import { reprint } from "./output/watch.ts";
import { type Answer, renderAnswer } from "./why-view.ts";

export interface WhyOptions extends ConnectOptions, OutputOptions {
  readonly namespace?: string;
  readonly watch?: boolean;
}

/** Each answer may call the worker, whose pods change without a word to the manager. */
const PODS_PACE = { leastMs: 2000, mostMs: 5000 };

interface Asked {
  readonly namespace: string;
  readonly name: string;
  /** Whether a kind is the one that the user named, if they named one. */
  isKind(kind: string): boolean;
}

function parseName(namespace: string, text: string): Asked {
  const [, named, name] = /^(?:([a-z]+)[\w.-]*\/)?([a-z0-9][a-z0-9.-]*)$/i.exec(text) ?? [];
  if (!name) throw new Error(`${JSON.stringify(text)} is no job's name. Write NAME or KIND/NAME.`);
  const isKind = (kind: string) =>
    !named || [kind, `${kind}s`].some((each) => each.toLowerCase() === named.toLowerCase());
  return { namespace, name, isKind };
}

/** A job that was deleted and submitted again may have left a Workload behind, so the jobs are read too. */
async function find(
  client: KubeClient,
  source: FleetSource,
  { namespace, name, isKind }: Asked,
): Promise<Workload | Job> {
  const read = await all(
    JOB_KINDS.filter(({ kind }) => isKind(kind)).map(async (kind): Promise<Job[]> => {
      const object = await ignoring([403], client.get(resourceOf(kind), { namespace, name }));
      return object ? [{ kind, object }] : [];
    }),
  );
  const [job, ...namesakes] = read.flat();
  if (job && namesakes.length) {
    const choices = [job, ...namesakes].map(({ kind }) => `${kind.kind.toLowerCase()}/${name}`);
    throw new Error(`Several jobs are called ${name}. Ask for ${choices.join(" or ")}.`);
  }
  const own = source.workloads.filter(({ metadata }) => metadata.namespace === namespace);
  if (job) return own.find((each) => controllerOf(each)?.uid === job.object.metadata.uid) ?? job;
  const workload = own
    .sort((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""))
    .findLast((each) => {
      const known = identityOf(each);
      return (known.name === name && isKind(known.kind)) || (each.metadata.name === name && isKind("Workload"));
    });
  if (workload) return workload;
  const elsewhere = source.workloads.find(
    (each) => each.metadata.namespace !== namespace && identityOf(each).name === name,
  );
  const hint = elsewhere
    ? `Namespace ${elsewhere.metadata.namespace} has one: pass -n.`
    : "`berth get jobs` lists them.";
  throw new Error(`There is no job ${name} in namespace ${namespace}. ${hint}`);
}

/** The rest of the answer is worth having without the pods. */
async function readPods(client: KubeClient, { catalog }: FleetSource, workload: Workload) {
  const cluster = workload.status?.clusterName;
  if (!jobNameOf(workload) || !mayHavePods(workload)) return {};
  if (cluster && catalog && lostSinceOf(catalog, cluster)) return { podsProblem: `${cluster} is out of reach.` };
  const reader = new PodReader(client, workload);
  try {
    return { pods: await reader.ask({ want: "pods" }) };
  } catch (error) {
    return { podsProblem: messageOf(error) };
  } finally {
    await reader.close();
  }
}

async function answer(client: KubeClient, source: FleetSource, asked: Asked): Promise<Answer> {
  const found = await find(client, source, asked);
  if ("object" in found) {
    const { reason, advice } = whyNoWorkload(found);
    const { namespace, name } = asked;
    return { job: { namespace, name, kind: found.kind.kind, state: "NotQueued", reason }, advice };
  }
  const explanation = explainJob(source.catalog, source.workloads, found, Date.now());
  const onWorker = await readPods(client, source, found);
  return {
    ...explanation,
    ...onWorker,
    advice: [...(onWorker.pods ? podAdvice(onWorker.pods) : []), ...explanation.advice],
  };
}

export async function runWhy(job: string, options: WhyOptions): Promise<void> {
  const { client, namespace } = connect(options);
  const asked = parseName(options.namespace ?? namespace, job);
  const source = await openFleet(client, { namespace: asked.namespace, finished: "inNamespace" });
  for (const gap of source.gaps) warn(gap);
  const read = () => answer(client, source, asked);
  if (options.watch) return reprint(source, options, read, renderAnswer, PODS_PACE);
  const once = await read();
  await print(options, once, () => renderAnswer(once));
}
