import * as z from "zod";
import type { KubeClient } from "../../clients/kube/client.ts";
import { inquiry } from "../../controllers/logs/protocol.ts";
import { type Workload, workloads } from "../../model/api/kueue/workload.ts";
import { describeProblems } from "../../model/api/problems.ts";
import { explainJob } from "../insight/why.ts";
import type { Feed } from "./feed.ts";
import { Denied } from "./guard.ts";
import type { PodReaders } from "./pod-readers.ts";

const aboutJob = inquiry.pick({ namespace: true, workload: true });
const aboutPods = inquiry.pick({ namespace: true, workload: true, question: true });

/** The argument of a query is JSON in the parameter `about`. */
function argumentOf<T>(url: URL, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(url.searchParams.get("about") ?? ""));
  } catch (error) {
    const problem = error instanceof z.ZodError ? describeProblems(error) : "it is not JSON";
    throw new Denied(400, `The address names no job: ${problem}.`);
  }
}

/** What a job's page asks, by path. */
export function jobQueries(manager: KubeClient, feed: Feed, readers: PodReaders) {
  async function find({ namespace, workload: name }: z.infer<typeof aboutJob>): Promise<Workload> {
    const held = feed.source?.workloads.find(
      ({ metadata }) => metadata.name === name && metadata.namespace === namespace,
    );
    const found = held ?? (await manager.get(workloads, { namespace, name }));
    if (!found) throw new Denied(404, `Workload ${namespace}/${name} does not exist. Its job may have been deleted.`);
    return found;
  }

  async function explain(url: URL): Promise<unknown> {
    const workload = await find(argumentOf(url, aboutJob));
    return explainJob(feed.source?.catalog, feed.source?.workloads ?? [], workload, Date.now());
  }

  async function askPods(url: URL): Promise<unknown> {
    const about = argumentOf(url, aboutPods);
    return readers.ask(await find(about), about.question);
  }

  return new Map([
    ["/api/job", explain],
    ["/api/pods", askPods],
  ]);
}
