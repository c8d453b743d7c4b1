/** Berth's CloudWatch metrics lie here, with the stack's name as the dimension `service`. */
export const METRIC_NAMESPACE = "Berth";

export const ALL_WORKERS_LOST = "AllWorkersLost";
