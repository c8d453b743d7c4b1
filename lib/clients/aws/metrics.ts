import { Metrics, MetricUnit } from "@aws-lambda-powertools/metrics";
import { ALL_WORKERS_LOST, METRIC_NAMESPACE } from "../../model/api/metric-names.ts";
import { settings } from "../services.ts";

/**
 * Writes a count to the log, from which CloudWatch takes it. A metric is billed for each hour in which it has a value,
 * so without the parameter `metrics` only the one behind an alarm is written, and only while it is above zero.
 */
export function emitMetric(name: string, value: number): void {
  const { parameters, stack } = settings();
  if (!parameters.metrics && !(name === ALL_WORKERS_LOST && value > 0)) return;
  const stackName = /:stack\/([^/]+)/.exec(stack)?.[1] ?? stack;
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName: stackName });
  metrics.addMetric(name, MetricUnit.Count, value).publishStoredMetrics();
}
