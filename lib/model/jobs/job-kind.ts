import type { ObjectMeta, ResourceType } from "../api/meta.ts";
import type { PodTemplate } from "../api/pod.ts";

/** The way to a field, from the root of a job. */
export type FieldPath = readonly (string | number)[];

/** A job of any kind, as the API server sent it. */
export interface JobObject {
  readonly metadata: ObjectMeta;
  readonly spec: Readonly<Record<string, unknown>>;
  readonly status?: Readonly<Record<string, unknown>> | undefined;
}

/** The labels that give a pod's rank, by which neighbours are placed side by side. */
export interface Ranks {
  readonly indexLabel: string;
  /** The index of its first pod, if that is not 0. */
  readonly firstIndex?: number | undefined;
  /** Set where the pods come in `count` numbered groups of `size`, in each of which the index starts again. */
  readonly subGroups?: { readonly indexLabel: string; readonly count: number; readonly size: number } | undefined;
}

export interface PodGroup {
  /** The pod set's name in the Workload. */
  readonly name: string;
  readonly count: number;
  /** Where its pod template is. */
  readonly template: FieldPath;
  /** The template that the job's operator uses if the job has none there. */
  readonly defaultTemplate?: object | undefined;
  /** For pods that have no template which could be edited: the one that results, and how to make it another. */
  readonly derived?: { readonly template: object; edit(job: JobObject, template: PodTemplate): JobObject } | undefined;
  /** The template with the containers that the operator adds to it, so that they are charged too. */
  asRun?(template: PodTemplate): PodTemplate;
  /** Set where the job can run with fewer pods. */
  readonly minCount?: number | undefined;
  /** The fields to lower when it does. */
  readonly countFields?: readonly FieldPath[] | undefined;
  /** Set where an elastic job can change its size while it runs: the field, and how many pods each unit of it makes. */
  readonly scale?: { readonly field: FieldPath; readonly podsEach: number } | undefined;
  readonly ranks?: Ranks | undefined;
  /** How many of its pods have ended and will not be needed again. */
  readonly reclaimable?: number | undefined;
}

export interface Outcome {
  readonly succeeded: boolean;
  readonly message: string;
}

/** Everything that Berth needs to know about one kind of job. */
export interface JobKind {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  /** The field that is true while the job is held. With `withHold` it is an annotation that says so. */
  readonly suspend: FieldPath;
  /** For a kind without a suspend field: holds a copy, or lets it run. Such a kind never runs in place. */
  withHold?(copy: JobObject, isHeld: boolean): JobObject;
  /** Without one, a job runs on the cluster where it was made. */
  readonly managedBy?: FieldPath | undefined;
  /** For a kind whose pods another object describes. `note` puts on the job what `podGroups` needs of that object. */
  readonly runtime?:
    | {
        readonly types: readonly ResourceType[];
        referenceIn(job: JobObject): { readonly type: ResourceType; readonly name: string };
        note(job: JobObject, runtime: JobObject | undefined): JobObject;
        isNoted(job: JobObject): boolean;
      }
    | undefined;
  /** The `managedBy` that names the kind's own operator. */
  readonly operator?: string | undefined;
  podGroups(job: JobObject): readonly PodGroup[];
  /** Whether a running job can change its size, by the `scale` of its groups. */
  readonly isElastic?: boolean | undefined;
  /** Undefined until the job has ended. */
  outcome(job: JobObject): Outcome | undefined;
  /** True if the kind reports an outcome only after its last pod has ended. Otherwise Berth looks at the pods. */
  readonly endsAfterPods?: boolean | undefined;
  /** For a kind that `endsAfterPods` only in newer versions: whether this ended copy's status shows that it did. */
  copyEndedAfterPods?(copy: JobObject): boolean;
  /** Whether its status shows pods that have not ended. */
  isActive(job: JobObject): boolean;
  /** Whether every pod is ready or has succeeded. */
  arePodsReady(job: JobObject): boolean;
  /** Why such a job cannot be queued. */
  refusal?(job: JobObject): string | undefined;
  /** Fields that belong to the cluster on which the job was created. A copy leaves them out. */
  localFields?(job: JobObject): readonly FieldPath[];
  /** The status to show on the manager, if the copy's cannot be taken as it is. */
  mergeStatus?(job: JobObject, copy: JobObject): Readonly<Record<string, unknown>>;
  /** The least status that has this outcome, shown if the manager refuses the copy's. `now` is a timestamp. */
  endedStatus?(job: JobObject, outcome: Outcome, now: string): Readonly<Record<string, unknown>>;
  /** The status to show once the job is suspended and its pods are gone. By default it is emptied. */
  stoppedStatus?(job: JobObject): Readonly<Record<string, unknown>>;
}

/** The kind's name in events and in a WorkerCluster's status, such as `Job.batch`. */
export const kindName = ({ kind, group }: Pick<JobKind, "kind" | "group">): string => `${kind}.${group}`;
