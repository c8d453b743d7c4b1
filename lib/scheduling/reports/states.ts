/** In the order of a job's life. */
export const JOB_STATES = [
  /** It cannot compete for quota: its queue is missing or stopped, or it is held back. */
  "Blocked",
  /** It waits for quota, for room or for its turn. */
  "Pending",
  /** It holds quota, and waits for an AdmissionCheck or for a worker to take it. */
  "Reserved",
  /** It is admitted, and its pods are not all ready. */
  "Starting",
  "Running",
  /** It holds quota until its pods are gone. */
  "Stopping",
  /** It is deactivated. */
  "Stopped",
  "Succeeded",
  "Failed",
] as const;
export type JobState = (typeof JOB_STATES)[number];

export const isOver = (state: JobState): boolean => state === "Succeeded" || state === "Failed";

export type ClusterState = "Ready" | "Cordoned" | "Draining" | "Unreachable" | "Unknown";
