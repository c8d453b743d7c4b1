import type { KubeClient } from "../../clients/kube/client.ts";
import { isRefusal } from "../../clients/kube/errors.ts";
import { managerUid } from "../../clients/manager/control.ts";
import { fenced, recordOnJob, saveJob } from "../../clients/manager/jobs.ts";
import { readFlavors } from "../../clients/manager/queues.ts";
import type { Services } from "../../clients/services.ts";
import { homeClient } from "../../clients/services.ts";
import { mergePatch } from "../../model/api/merge-patch.ts";
import { asLabelValue } from "../../model/api/meta.ts";
import { KUEUE, MARK } from "../../model/api/names.ts";
import type { Labels } from "../../model/api/selector.ts";
import type { Workload } from "../../model/api/workload.ts";
import { withValueAt } from "../../model/jobs/field-path.ts";
import { isSuspended, type Job } from "../../model/jobs/job.ts";
import type { Outcome } from "../../model/jobs/job-kind.ts";
import { ranEarlier } from "../../model/jobs/next-job-step.ts";
import { asAdmitted } from "../../model/jobs/pod-additions.ts";
import { isIn, reservationIdOf } from "../../model/workload/phase.ts";
import type { Eviction } from "../../model/workload/transitions.ts";

/** What an executor finds of a reservation. */
export interface Execution {
  /** The object that makes the pods: the job itself, or its copy. */
  readonly running: Job;
  /** `Deleted` is a copy that only Berth's finalizer keeps. */
  readonly state: "Held" | "Started" | "Deleted" | "Terminating";
  readonly result: Outcome | undefined;
  /** It failed within the second in which it was deleted, so the deletion may be the cause. */
  readonly isResultInDoubt?: boolean;
}

export interface Observed {
  readonly execution: Execution | undefined;
  /** Set if the cluster has stopped the job by itself. */
  readonly eviction?: Eviction | undefined;
}

export type Refusal = { readonly kind: "refused"; readonly why: string };

/** `wait`: an earlier copy is on its way out, and its going brings another event. */
export type Created = { readonly kind: "held"; readonly running: Job } | { readonly kind: "wait" } | Refusal;

/** Runs jobs in one place. `job` is the one that its user made. Each Workload was read after the object that runs. */
export interface Executor {
  /** The cluster that has the pods. */
  readonly client: KubeClient;
  /** Whether pods that outlive their job are ended by stopping it. Otherwise they are waited for. */
  stopsStragglers(running: Job): boolean;
  observe(workload: Workload, found: Job | undefined): Promise<Observed>;
  /** Makes what is to run, so that it cannot yet. Throws a Contradiction. */
  create(job: Job, workload: Workload): Promise<Created>;
  /** However late this lands, it starts nothing once the reservation is released. Throws a Contradiction. */
  start(job: Job | undefined, workload: Workload, running: Job): Promise<Refusal | undefined>;
  /** Shows on the manager's job how it is going. */
  show(job: Job, running: Job): Promise<void>;
  /** Says whether it has stopped already. If not, its stopping brings another event. */
  stop(workload: Workload, running: Job): Promise<boolean>;
  /** Asked after the Workload was seen stopping, since until then another invocation may have made it again. */
  isAbsent(workload: Workload): Promise<boolean>;
  /** Lets go of a copy whose outcome is recorded or which has none. */
  releaseCopy(running: Job): Promise<void>;
  /** Removes what the reservation has left behind. */
  cleanUp(workload: Workload): Promise<void>;
}

const nothing = async () => {};

/** For each pod that starts in place. A worker's survey tells Berth's pods from others by the manager's label. */
export async function inPlaceLabels(services: Services, { spec, status }: Workload): Promise<Labels> {
  return {
    [KUEUE.localQueueName]: asLabelValue(spec.queueName ?? ""),
    [KUEUE.clusterQueueName]: asLabelValue(status?.admission?.clusterQueue ?? ""),
    ...(status?.clusterName && { [MARK.manager]: await managerUid(services) }),
  };
}

const OTHER_QUOTA = {
  reason: "EvictedByWorker",
  message: "It starts again, since it has other quota than it ran with.",
};

/** A job that runs where it was made is held by `suspend`. A stop always moves its version, so that a late start conflicts. */
export function inPlace(services: Services): Executor {
  const client = homeClient(services);
  const hasStopped = (workload: Workload, job: Job) =>
    !mergePatch(job.object, fenced(job, workload)) && !job.kind.isActive(job.object);
  return {
    client,
    stopsStragglers: () => false,
    async observe(workload, job) {
      const result = job?.kind.outcome(job.object);
      if (!job || (!result && isIn(workload, "Stopping") && hasStopped(workload, job))) return { execution: undefined };
      const eviction = !isSuspended(job) && ranEarlier(job, workload) ? OTHER_QUOTA : undefined;
      return { execution: { running: job, state: isSuspended(job) ? "Held" : "Started", result }, eviction };
    },
    create: async (job) => ({ kind: "held", running: job }),
    async start(_job, workload, job) {
      const queue = workload.status?.admission?.clusterQueue ?? "";
      const flavors = await readFlavors(services.manager, workload);
      const admitted = asAdmitted(job, workload, flavors, await inPlaceLabels(services, workload));
      try {
        // Such a kind's operator takes an edit of its pods only while it stays suspended.
        const held = job.kind.runtime ? await saveJob(client, job, admitted) : job;
        const started = withValueAt(job.kind.runtime ? held.object : admitted, job.kind.suspend, false);
        const stamp = ["metadata", "annotations", MARK.reservation];
        await saveJob(client, held, job.home ? withValueAt(started, stamp, reservationIdOf(workload)) : started);
        await recordOnJob(services, job, { reason: "Started", message: `Admitted by ClusterQueue ${queue}.` });
      } catch (error) {
        // It has nowhere else to go, so it keeps its quota and the sweep tries again.
        if (!isRefusal(error, 400, 403, 422)) throw error;
        await recordOnJob(services, job, { reason: "FailedToStart", message: error.explanation, warning: true });
      }
      return undefined;
    },
    show: nothing,
    stop: async (workload, job) => hasStopped(workload, await saveJob(client, job, fenced(job, workload))),
    isAbsent: async () => true,
    releaseCopy: nothing,
    cleanUp: nothing,
  };
}
