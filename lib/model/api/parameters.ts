import * as z from "zod";
import { duration } from "./duration-field.ts";
import { managerPlace } from "./manager-place.ts";
import { describeProblems } from "./problems.ts";

const MINUTE_MS = 60_000;

const flag = z.stringbool({ truthy: ["true"], falsy: ["false"], error: "must be true or false" });
const labelValue = z.string().regex(/^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/, "must be a Kubernetes label value");
const dnsLabel = z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "must be a Kubernetes namespace name");

const count = z
  .string()
  .regex(/^[1-9]\d{0,3}$/, "must be a whole number from 1 to 9999")
  .transform(Number);

const largeCount = z
  .string()
  .regex(/^[1-9]\d{0,8}$/, "must be a whole number above 0")
  .transform(Number);

const listOf = (pattern: RegExp, example: string) =>
  z
    .string()
    .transform((text) => text.split(",").map((each) => each.trim()))
    .refine((items) => items.every((each) => pattern.test(each)), `must be a list with commas, such as ${example}`)
    .optional();

const RETENTION_DAYS = "1 3 5 7 14 30 60 90 120 150 180 365 400 545 731 1096 1827 2192 2557 2922 3288 3653".split(" ");

/** Functions get these in their environment, which holds 4 KB in all. Durations come out in milliseconds. */
export const functionParameters = z.strictObject({
  manager: managerPlace
    .optional()
    .describe("The manager cluster: `eks:NAME`, or its kubeconfig at `ssm:NAME` or `secretsmanager:NAME`."),
  namespace: dnsLabel.prefault("kueue-system").describe("Holds Berth's Lease, ConfigMaps and the workers' Secrets."),
  origin: labelValue.prefault("multikueue").describe("Labels the copies that this manager makes on workers."),
  gcInterval: duration
    .refine((ms) => ms % MINUTE_MS === 0, "must be 0 or whole minutes: EventBridge schedules nothing finer")
    .prefault("1m")
    .describe("How often orphans are collected on workers. 0 turns it off."),
  workerLostTimeout: duration
    .prefault("15m")
    .describe("How long a worker may be out of reach before its jobs are requeued."),
  startTimeout: duration
    .prefault("15m")
    .describe("How long pods may stay unschedulable before their job moves to the next cluster. 0 turns it off."),
  keepFinished: duration.prefault("1h").describe("How long a finished job's pods stay on the worker for their logs."),
  maxUnfinishedJobs: largeCount
    .prefault("25000")
    .describe("With so many jobs waiting or running, a queue that has a long line takes no more."),
  fairSharing: flag.prefault("false").describe("Share borrowed quota by weight in every cohort tree."),
  inlineDispatch: flag
    .prefault("true")
    .describe("Let `admit` dispatch up to four jobs at a time itself, which spares each the delay of an event."),
  gitops: flag.prefault("false").describe("Leave CRDs and RBAC to Git: a deploy installs only the webhooks."),
  carry: flag
    .prefault("false")
    .describe("Let Berth read the manager's Secrets and ConfigMaps, for workers that `carry` them."),
  historyDays: count.prefault("400").describe("How long a run stays in the history, in days."),
  historySpecs: z
    .enum(["whole", "without-env", "none"], "must be whole, without-env or none")
    .prefault("whole")
    .describe("What the history keeps of a job for `berth rerun`: `whole`, `without-env` or `none`."),
  currency: z
    .string()
    .regex(/^[A-Z]{3}$/, "must be an ISO 4217 code, such as USD")
    .prefault("USD")
    .describe("The currency of prices and budgets."),
  metrics: flag.prefault("false").describe("Publish Berth's own CloudWatch metrics."),
});
export type Parameters = z.infer<typeof functionParameters>;

/** What `serverless deploy --param` and `berth sandbox --param` take: the above, and those that shape the stack. */
export const parameterSchema = functionParameters.extend({
  installer: managerPlace
    .optional()
    .describe("Where `manager` is a kubeconfig, a second one with more rights that only `deploy-crds` may read."),
  workerRoles: listOf(
    /^arn:aws[a-z-]*:iam::(\d{12}|\*):role\/[\w+=.@/*-]+$/,
    "arn:aws:iam::*:role/berth-worker",
  ).describe("IAM roles that Berth may assume to reach EKS workers in other accounts. `*` is a wildcard."),
  subnets: listOf(/^subnet-[0-9a-f]{8,17}$/, "subnet-0a1b2c3d,subnet-4e5f6a7b").describe(
    "Run the functions that reach clusters in these subnets of a VPC.",
  ),
  securityGroups: listOf(/^sg-[0-9a-f]{8,17}$/, "sg-0a1b2c3d").describe("Their security groups."),
  concurrency: count.prefault("20").describe("The most invocations of each event function at one time."),
  reserveConcurrency: flag
    .prefault("true")
    .describe("Enforce `concurrency` on AWS, which takes it out of the account's Lambda quota."),
  requestsPerSecond: count
    .prefault("500")
    .describe("API Gateway's limit for each route. Bursts may be twice that, up to the region's quota."),
  logRetentionDays: z
    .enum(RETENTION_DAYS, `must be one of ${RETENTION_DAYS.join(", ")}`)
    .transform(Number)
    .prefault("14")
    .describe("How long CloudWatch keeps the logs."),
  alarms: flag.prefault("true").describe("Create the CloudWatch alarms."),
  runawayEvents: largeCount
    .prefault("2000")
    .describe("Events a minute that raise the alarm `Runaway` if they last half an hour. A job takes about 10."),
  alarmTopic: z
    .string()
    .regex(/^arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}$/, "must be the ARN of a standard SNS topic")
    .optional()
    .describe("The SNS topic that alarms notify."),
  dashboard: flag.prefault("false").describe("Create a CloudWatch dashboard."),
  install: flag.prefault("true").describe("Set up the manager during the deploy. `false` is for AWS emulators."),
  force: flag
    .prefault("false")
    .describe(
      "Remove although jobs are dispatched. Deploy a change that would leave something behind, or to a manager whose network seems closed.",
    ),
});
export type StackParameters = z.infer<typeof parameterSchema>;

/** Throws an error that names each wrong parameter. */
export function parseParameters(given: Readonly<Record<string, string>>): StackParameters {
  const known = Object.keys(parameterSchema.shape);
  const unknown = Object.keys(given).filter((name) => !known.includes(name));
  if (unknown.length) throw new Error(`Unknown parameter ${unknown.join(", ")}. Berth takes ${known.join(", ")}.`);
  const parsed = parameterSchema.safeParse(given);
  if (!parsed.success) throw new Error(`Wrong parameter ${describeProblems(parsed.error)}`);
  return parsed.data;
}
