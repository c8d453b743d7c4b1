import * as z from "zod";
import { pods } from "../../model/api/core.ts";
import { contentDigestOf } from "../../model/api/meta.ts";
import { MARK } from "../../model/api/names.ts";
import { type PodTemplate, podTemplate } from "../../model/api/pod.ts";
import type { Job } from "../../model/jobs/job.ts";
import { batchJob } from "../../model/jobs/kinds/batch-job.ts";
import { podSetsOf } from "../../model/jobs/pod-sets.ts";
import type { DryRun } from "../../model/workload/pod-answers.ts";
import { all } from "../async.ts";
import type { KubeClient } from "../kube/client.ts";
import { isRefusal, RequestFailed } from "../kube/errors.ts";

const REMEMBER_MS = 5000;
const REMEMBER_REFUSAL_MS = 1000;
const MAX_REFUSAL_LENGTH = 350;
const UNKNOWN: DryRun = { kind: "unknown" };

const NAME = "berth-dry-run";
const GENERATED_NAME = new RegExp(`${NAME}-\\w{5}`, "g");
const NO_UID = "00000000-0000-0000-0000-000000000000";
const OWNER = { apiVersion: "batch/v1", kind: batchJob.kind, name: NAME, uid: NO_UID, controller: true };

// An API server gives the same status for all of these, so only its words tell them apart.
/** These are about Berth, the dry run or this moment, and not about the pod. */
const NOT_LASTING =
  /cannot create resource "pods"|does not support dry run|exceeded quota|status unknown for quota|error looking up service account|is being terminated|not yet ready to handle request/;
const BY_SITE_RULE = /denied (the )?request/;
const BY_ADMISSION = /is forbidden: |denied (the )?request/;

const names = z.array(z.looseObject({ name: z.string() })).catch([]);

/** An operator may supply an image, or a volume that the template only mounts. */
export function completed({ metadata, spec }: PodTemplate) {
  const volumes = names.parse(spec.volumes);
  const mounts = [...spec.containers, ...(spec.initContainers ?? [])].flatMap((each) => names.parse(each.volumeMounts));
  const absent = new Set(mounts.map(({ name }) => name)).difference(new Set(volumes.map(({ name }) => name)));
  const image = spec.containers.find((each) => each.image)?.image;
  return {
    // Every pod that Berth starts has this label, and its value would keep like jobs from sharing an answer.
    metadata: { labels: { ...metadata?.labels, [MARK.workloadUid]: NO_UID }, annotations: metadata?.annotations },
    spec: {
      ...spec,
      containers: spec.containers.map((each) => ({ ...each, image: each.image ?? image })),
      volumes: [...volumes, ...[...absent].map((name) => ({ name, emptyDir: {} }))],
    },
  };
}

type Pod = ReturnType<typeof completed>;

/** A template that is not a whole pod may be invalid only for want of what its operator adds. */
async function create(
  client: KubeClient,
  namespace: string,
  pod: Pod,
  isWhole: boolean,
  owner?: object,
): Promise<DryRun> {
  const metadata = { ...pod.metadata, namespace, generateName: `${NAME}-`, ownerReferences: owner && [owner] };
  try {
    return { kind: "made", spec: (await client.with({ dryRun: true }).create(pods, { ...pod, metadata })).spec };
  } catch (error) {
    if (!(error instanceof RequestFailed)) throw error;
    if (!isRefusal(error, 400, 403, 422)) return UNKNOWN;
    const words = error.explanation.replaceAll(GENERATED_NAME, NAME);
    if (NOT_LASTING.test(words) || !(isWhole || BY_ADMISSION.test(words))) return UNKNOWN;
    // Some sites refuse any pod without a controller. Others look the controller up, so it is not named at first.
    const owned = !owner && BY_SITE_RULE.test(words) && (await create(client, namespace, pod, isWhole, OWNER));
    if (owned && owned.kind !== "refused") return owned;
    return { kind: "refused", why: words.replace(`pods "${NAME}" is forbidden: `, "").slice(0, MAX_REFUSAL_LENGTH) };
  }
}

function ask(client: KubeClient, namespace: string, pod: Pod, isWhole: boolean): Promise<DryRun> {
  const { cache, connection } = client;
  const key = `${connection.name}/${namespace}/${contentDigestOf([pod, isWhole])}`;
  const lifetimeMs = ({ kind }: DryRun) => (kind === "refused" ? REMEMBER_REFUSAL_MS : REMEMBER_MS);
  return cache.get(`pod ${key}`, lifetimeMs, () => create(client, namespace, pod, isWhole));
}

/** What a worker's admission makes of the pod of each of the job's pod sets. No failure of the worker's is thrown. */
export function dryRunPods(client: KubeClient, job: Job): Promise<DryRun[]> {
  const { namespace = "" } = job.object.metadata;
  return all(
    podSetsOf(job).map(async ({ count, template }) =>
      count ? ask(client, namespace, completed(podTemplate.parse(template)), job.kind === batchJob) : UNKNOWN,
    ),
  );
}
