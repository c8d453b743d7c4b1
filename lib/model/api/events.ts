import * as z from "zod";

export const EVENT_SOURCE = "berth";

/** A chain of events stops here. The sweep restarts whatever work was left. */
export const MAX_HOPS = 200;

// These end up in request paths, so they admit nothing but what Kubernetes admits in a name.
const name = z.string().regex(/^[\w][\w.:-]{0,252}$/, "is not a Kubernetes name");
const group = z.string().regex(/^([a-z0-9][a-z0-9.-]{0,252})?$/, "is not an API group");

export const MAX_USER_NAME = 512;

/** A write that a change hook saw before it was committed. */
export const pendingWrite = z.object({
  /** The worker that is being written to. Absent for the manager. */
  cluster: name.optional(),
  group,
  version: name,
  plural: name,
  namespace: name.optional(),
  name,
  uid: z.string().max(64),
  /** The version that the write replaces. A create has none. */
  previousVersion: z.string().max(32).optional(),
  /** The write deletes a copy that has no outcome yet. */
  interrupts: z.boolean().optional(),
  /** The user who deletes a job. */
  deletedBy: z.string().max(MAX_USER_NAME).optional(),
});
export type PendingWrite = z.infer<typeof pendingWrite>;

/** `kind` is spelt `Kind.group`, or is `Pod` or `PodGroup`. */
const job = z.object({ kind: name, name });
export type JobName = z.infer<typeof job>;

/** The worker on which the job was made, if it was not made on the manager. */
const home = name.optional();

const common = { after: pendingWrite.optional(), hops: z.int().min(0).default(0) };

/** Each event says where to look, never what happened. The key is its `detail-type`. */
export const eventDetails = {
  /** For `reconcile-job`. Names a job, a Workload, or a Workload and its job. */
  JobChanged: z
    .object({ ...common, namespace: name, home, job: job.optional(), workload: name.optional() })
    .refine((detail) => detail.job ?? detail.workload, "names neither a job nor a workload"),
  /** For `admit`. A `patient` one outwaits the Lease of a writer that may have died. */
  AdmissionDue: z.object({ ...common, patient: z.boolean().optional() }),
  /** For `dispatch`. `cluster` is a worker that holds a copy. */
  DispatchDue: z.object({
    ...common,
    namespace: name,
    home,
    workload: name,
    job: job.optional(),
    cluster: name.optional(),
  }),
  /** For `reconcile-cluster`. The name may be the manager's. Without one, only the AdmissionChecks are brought up to date. */
  ClusterChanged: z.object({
    ...common,
    name: name.optional(),
    /** How many looks at the same waiting pods have led to this one. */
    looks: z.int().min(0).optional(),
  }),
  /** For `reconcile-queue`. */
  QueueChanged: z.object(common),
  /** For `sweep`: events about jobs are coming late, so more of them are probably backing off. */
  SweepDue: z.object(common),
};

/** There is one of these for each job, so they come in thousands. */
export const isAboutOneJob = (type: EventType): boolean => type === "JobChanged" || type === "DispatchDue";

/** How many of them one event on the bus may carry: its own detail, and the rest as `others`. */
export const MAX_PACKED = 10;

export type EventType = keyof typeof eventDetails;
export type Detail<T extends EventType> = z.infer<(typeof eventDetails)[T]>;
export type BerthEvent = { [T in EventType]: { type: T } & Omit<Detail<T>, "hops"> }[EventType];
