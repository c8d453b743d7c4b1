export interface Success {
  readonly kind: "success";
}
export interface Skip {
  readonly kind: "skip";
}
export interface AlreadySelected {
  readonly kind: "alreadySelected";
}
export interface Unschedulable {
  readonly kind: "unschedulable";
  readonly reason: string;
}
export interface NoRoom {
  readonly kind: "noRoom";
  readonly reason: string;
}
export interface LastResort {
  readonly kind: "lastResort";
  readonly reason: string;
}

export type FilterStatus = Success | AlreadySelected | Unschedulable | NoRoom | LastResort;

export const success: Success = { kind: "success" };

/** From `preFilter` or `preScore`: turns off the plugin's `filter` or `score` for this cycle. */
export const skip: Skip = { kind: "skip" };

/** An earlier cycle picked this cluster for the job. */
export const alreadySelected: AlreadySelected = { kind: "alreadySelected" };

/** The cluster cannot take the job, whichever other jobs leave. */
export const unschedulable = (reason: string): Unschedulable => ({ kind: "unschedulable", reason });

/** The cluster could take the job if others left. The job waits or preempts. */
export const noRoom = (reason: string): NoRoom => ({ kind: "noRoom", reason });

/** The cluster is used only if no other could ever hold the job. */
export const lastResort = (reason: string): LastResort => ({ kind: "lastResort", reason });
