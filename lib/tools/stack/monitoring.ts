import { ALL_WORKERS_LOST, METRIC_NAMESPACE } from "../../model/api/metric-names.ts";
import type { Stack } from "./stack.ts";
import { pseudo, type Resources, ref, sub, type TemplateResource } from "./template.ts";

type Metric = readonly [namespace: string, name: string, dimension?: string, value?: unknown];

interface Alarm {
  readonly description: string;
  /** Their sum is watched. */
  readonly metrics: readonly [Metric, ...Metric[]];
  /** It fires once the sum was above `threshold`, or zero, in this many minutes in a row. */
  readonly minutes: number;
  readonly threshold?: number;
}

const throttles = (name: unknown): Metric => ["AWS/Lambda", "Throttles", "FunctionName", name];

/** A filter's metric has no fixed dimension, so its namespace names the stack. */
const refusedRequests = ({ name }: Stack): Metric => [`${METRIC_NAMESPACE}/${name}`, "ThrottledRequests"];

/** An HTTP API counts 429s among all 4xx, which any stranger can cause. Without a default value, no 429 costs nothing. */
function countRefusedRequests(stack: Stack): TemplateResource {
  const [namespace, name] = refusedRequests(stack);
  return {
    Type: "AWS::Logs::MetricFilter",
    Properties: {
      LogGroupName: ref("HttpApiLogGroup"),
      FilterPattern: '{ $.status = "429" }',
      MetricTransformations: [{ MetricNamespace: namespace, MetricName: name, MetricValue: "1" }],
    },
  };
}

/** Each metric in one costs $0.10 a month, so each stands for a kind of failure and none for a single function. */
const alarmsOf = (stack: Stack): Record<string, Alarm> => ({
  AllWorkersLostAlarm: {
    description: "Berth can reach none of its workers. Read the conditions of the WorkerClusters.",
    metrics: [[METRIC_NAMESPACE, ALL_WORKERS_LOST, "service", stack.name]],
    minutes: 1,
  },
  SweepFailingAlarm: {
    description: "The sweep keeps failing, most often because the manager is out of reach. Read its log.",
    metrics: [["AWS/Lambda", "Errors", "FunctionName", ref("SweepLambdaFunction")]],
    minutes: 5,
  },
  WebhooksFailingAlarm: {
    description: "Webhooks keep failing, so new jobs may be refused. The access log names the route.",
    metrics: [["AWS/ApiGateway", "5xx", "ApiId", ref("HttpApi")]],
    minutes: 3,
  },
  DeadLettersAlarm: {
    description: "Events were given up. The sweep redoes their work: find the cause, then purge the queue.",
    metrics: [
      ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", { "Fn::GetAtt": ["DeadLetters", "QueueName"] }],
    ],
    minutes: 1,
  },
  FunctionsThrottledAlarm: {
    description:
      "Lambda keeps throttling Berth, so jobs wait. Raise the parameter concurrency, or the account's quota.",
    // The sweep stands for the functions that reserve nothing, which share the account's concurrency.
    metrics: [
      throttles(ref("SweepLambdaFunction")),
      ...stack.functions.filter(({ key, onBus }) => onBus && key !== "sweep").map(({ name }) => throttles(name)),
    ],
    // A burst is throttled by design.
    minutes: 10,
  },
  RequestsThrottledAlarm: {
    description:
      "API Gateway answered 429, so jobs were refused or changes missed. Raise the parameter requestsPerSecond.",
    metrics: [refusedRequests(stack)],
    minutes: 1,
  },
  RunawayAlarm: {
    description:
      "Events keep invoking the functions at a high rate. If jobs explain it, raise the parameter runawayEvents.",
    metrics: [["AWS/Events", "MatchedEvents", "EventBusName", { "Fn::GetAtt": ["Bus", "Name"] }]],
    minutes: 30,
    threshold: stack.parameters.runawayEvents,
  },
});

const identify = ([namespace, name, dimension, value]: Metric) => ({
  Namespace: namespace,
  MetricName: name,
  Dimensions: dimension && [{ Name: dimension, Value: value }],
});

function sumOf(metrics: Alarm["metrics"]) {
  if (metrics.length === 1) return { ...identify(metrics[0]), Statistic: "Sum", Period: 60 };
  const terms = metrics.map((metric, index) => ({
    Id: `m${index}`,
    MetricStat: { Metric: identify(metric), Stat: "Sum", Period: 60 },
    ReturnData: false,
  }));
  return { Metrics: [...terms, { Id: "total", Expression: "SUM(METRICS())" }] };
}

function alarm({ description, metrics, minutes, threshold = 0 }: Alarm, topic: string | undefined): TemplateResource {
  return {
    Type: "AWS::CloudWatch::Alarm",
    Properties: {
      AlarmDescription: description,
      ...sumOf(metrics),
      EvaluationPeriods: minutes,
      ComparisonOperator: "GreaterThanThreshold",
      Threshold: threshold,
      TreatMissingData: "notBreaching",
      AlarmActions: topic && [topic],
      OKActions: topic && [topic],
    },
  };
}

function dashboard({ name, functions }: Stack): TemplateResource {
  const chart = (title: string, stat: string, metrics: unknown[][]) => ({
    type: "metric",
    width: 12,
    height: 6,
    properties: { title, stat, metrics, period: 60, region: pseudo("Region") },
  });
  const perFunction = (metric: string) => functions.map((each) => ["AWS/Lambda", metric, "FunctionName", each.name]);
  const api = (metric: string) => ["AWS/ApiGateway", metric, "ApiId", `\${HttpApi}`];
  const deadLetters = ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", `\${DeadLetters.QueueName}`];
  const own = `SEARCH('{${METRIC_NAMESPACE},service} service="${name}"', 'Maximum', 60)`;
  const widgets = [
    chart("Berth", "Maximum", [[{ id: "own", expression: own }]]),
    chart("Dead letters", "Maximum", [deadLetters]),
    chart("Webhook requests", "Sum", ["Count", "4xx", "5xx"].map(api)),
    chart("Webhook latency, p99", "p99", [api("Latency")]),
    ...["Invocations", "Errors", "Throttles"].map((metric) => chart(metric, "Sum", perFunction(metric))),
    chart("Duration, p99", "p99", perFunction("Duration")),
  ];
  return {
    Type: "AWS::CloudWatch::Dashboard",
    // Dashboards are global.
    Properties: { DashboardName: sub(`${name}-${pseudo("Region")}`), DashboardBody: sub(JSON.stringify({ widgets })) },
  };
}

export function monitoring(stack: Stack): Resources {
  const { parameters } = stack;
  const alarms = Object.entries(parameters.alarms ? alarmsOf(stack) : {});
  return {
    ...Object.fromEntries(alarms.map(([id, each]) => [id, alarm(each, parameters.alarmTopic)])),
    ...(parameters.alarms && { ThrottledRequestsFilter: countRefusedRequests(stack) }),
    ...(parameters.dashboard && { Dashboard: dashboard(stack) }),
  };
}
