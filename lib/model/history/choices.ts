// The command's help lists these, so this file imports nothing.

export const OUTCOMES = ["Running", "Succeeded", "Failed", "Preempted", "Evicted", "Cancelled"] as const;
export const DIMENSIONS = ["namespace", "queue", "user", "cluster", "outcome", "flavor", "day"] as const;
