import { allow, policy, type Statement } from "./iam.ts";
import type { Template, TemplateResource } from "./template.ts";

export interface Target {
  readonly stack: string;
  readonly region: string;
  readonly account?: string | undefined;
}

/** Stands for the properties that take no right beyond those of their resource. */
const plain = (names: string) => Object.fromEntries(names.split(" ").map((name) => [name, []]));

const may = (service: string, actions: string, ...resources: string[]): Statement =>
  allow(
    actions.split(/\s+/).map((action) => `${service}:${action}`),
    resources,
  );

/** What CloudFormation does as the deployer to create, read, update, tag and delete one type of resource. */
interface Needs {
  readonly always: readonly Statement[];
  /** Every property that the template may set, with what it takes in addition. */
  readonly properties: Readonly<Record<string, readonly Statement[]>>;
}

/** In the names that it makes up, CloudFormation may cut the stack's name to this length. */
const KEPT_OF_STACK_NAME = 24;

function partitionOf(region: string): string {
  if (region.startsWith("cn-")) return "aws-cn";
  return region.startsWith("us-gov-") ? "aws-us-gov" : "aws";
}

function arnsOf({ stack, region, account = "*" }: Target) {
  const arn = (service: string, resource: string, where = `${region}:${account}`) =>
    `arn:${partitionOf(region)}:${service}:${where}:${resource}`;
  const madeUp = `${`${stack}-`.slice(0, KEPT_OF_STACK_NAME)}*`;
  return {
    stack: arn("cloudformation", `stack/${stack}/*`),
    bucket: arn("s3", madeUp.toLowerCase(), ":"),
    functions: arn("lambda", `function:${stack}-*`),
    installer: arn("lambda", `function:${stack}-deploy-crds`),
    roles: arn("iam", `role/${madeUp}`, `:${account}`),
    logGroups: [`lambda/${stack}-*`, `http-api/${stack}`, `http-api/${stack}:*`].map((name) =>
      arn("logs", `log-group:/aws/${name}`),
    ),
    // An API has no name in its ARN, only an ID that it gets when it is created.
    apis: ["/apis", "/apis/*", "/tags/*"].map((path) => arn("apigateway", path, `${region}:`)),
    bus: arn("events", `event-bus/${stack}`),
    rules: [`${stack}/*`, madeUp].map((name) => arn("events", `rule/${name}`)),
    queues: arn("sqs", madeUp),
    alarms: arn("cloudwatch", `alarm:${madeUp}`),
    dashboard: arn("cloudwatch", `dashboard/${stack}-${region}`, `:${account}`),
    cluster: (name: string) => arn("eks", `cluster/${name}`),
    accessEntries: (cluster: string) => arn("eks", `access-entry/${cluster}/role/${account}/${madeUp}`),
  };
}
type Arns = ReturnType<typeof arnsOf>;

/** The calls of the framework itself, and of Berth's checks. Reading a kubeconfig is left out: that check only warns. */
const ownCalls = (arns: Arns): Statement[] => [
  may(
    "cloudformation",
    "CreateStack UpdateStack DeleteStack DescribeStacks DescribeStackEvents DescribeStackResource ListStackResources GetTemplate",
    arns.stack,
  ),
  may("cloudformation", "ValidateTemplate", "*"),
  may("s3", "ListBucket GetObject PutObject DeleteObject", arns.bucket),
  may("lambda", "GetFunction GetFunctionConcurrency", arns.functions),
  may("lambda", "GetAccountSettings", "*"),
  may("lambda", "InvokeFunction", arns.installer),
];

function needsByType(arns: Arns, { Properties: { ClusterName } = {} }: TemplateResource): Record<string, Needs> {
  const cluster = String(ClusterName);
  const lambda = (actions: string) => may("lambda", actions, arns.functions);
  const api = [may("apigateway", "GET POST PUT PATCH DELETE TagResource UntagResource", ...arns.apis)];
  const rolePolicies = [may("iam", "GetRolePolicy PutRolePolicy DeleteRolePolicy", arns.roles)];
  const toLambda = { StringEquals: { "iam:PassedToService": "lambda.amazonaws.com" } };
  const install = {
    always: [may("lambda", "InvokeFunction", arns.installer)],
    properties: plain("ServiceToken ServiceTimeout BundleHash Parameters Manager ApiUrl Phase"),
  };
  return {
    "Custom::BerthPrepare": install,
    "Custom::BerthInstall": install,
    "AWS::S3::Bucket": {
      always: [
        may("s3", "CreateBucket DeleteBucket GetBucketAcl PutBucketTagging TagResource UntagResource", arns.bucket),
      ],
      properties: {
        BucketEncryption: [may("s3", "GetEncryptionConfiguration PutEncryptionConfiguration", arns.bucket)],
      },
    },
    "AWS::S3::BucketPolicy": {
      always: [may("s3", "GetBucketPolicy PutBucketPolicy DeleteBucketPolicy", arns.bucket)],
      properties: plain("Bucket PolicyDocument"),
    },
    "AWS::Logs::LogGroup": {
      always: [
        may("logs", "CreateLogGroup DeleteLogGroup TagResource UntagResource ListTagsForResource", ...arns.logGroups),
        may("logs", "DescribeLogGroups", "*"),
      ],
      properties: { LogGroupName: [], RetentionInDays: [may("logs", "PutRetentionPolicy", ...arns.logGroups)] },
    },
    "AWS::Logs::MetricFilter": {
      always: [may("logs", "PutMetricFilter DeleteMetricFilter DescribeMetricFilters", ...arns.logGroups)],
      properties: plain("LogGroupName FilterPattern MetricTransformations"),
    },
    "AWS::IAM::Role": {
      always: [
        may(
          "iam",
          "CreateRole DeleteRole GetRole UpdateAssumeRolePolicy TagRole UntagRole ListRolePolicies ListAttachedRolePolicies",
          arns.roles,
        ),
      ],
      properties: { ...plain("RoleName AssumeRolePolicyDocument"), Policies: rolePolicies },
    },
    "AWS::IAM::RolePolicy": { always: rolePolicies, properties: plain("RoleName PolicyName PolicyDocument") },
    "AWS::Lambda::Function": {
      always: [
        lambda(
          "CreateFunction DeleteFunction UpdateFunctionCode UpdateFunctionConfiguration TagResource UntagResource",
        ),
        lambda("ListTags GetFunctionCodeSigningConfig GetFunctionRecursionConfig GetRuntimeManagementConfig"),
        lambda("GetFunctionScalingConfig DeleteFunctionConcurrency"),
      ],
      properties: {
        ...plain("Code Handler Runtime FunctionName MemorySize Timeout Architectures Environment"),
        Role: [{ ...may("iam", "PassRole", arns.roles), Condition: toLambda }],
        ReservedConcurrentExecutions: [lambda("PutFunctionConcurrency")],
        RecursiveLoop: [lambda("PutFunctionRecursionConfig")],
        VpcConfig: [
          may(
            "ec2",
            "DescribeSecurityGroups DescribeSubnets DescribeVpcs DescribeNetworkInterfaces GetSecurityGroupsForVpc",
            "*",
          ),
        ],
      },
    },
    "AWS::Lambda::EventInvokeConfig": {
      always: ["Get", "Put", "Update", "Delete"].map((verb) => lambda(`${verb}FunctionEventInvokeConfig`)),
      properties: plain("FunctionName Qualifier DestinationConfig MaximumRetryAttempts MaximumEventAgeInSeconds"),
    },
    "AWS::Lambda::Permission": {
      always: [lambda("AddPermission RemovePermission GetPolicy")],
      properties: plain("FunctionName Action Principal SourceArn"),
    },
    "AWS::ApiGatewayV2::Api": { always: api, properties: plain("Name ProtocolType") },
    "AWS::ApiGatewayV2::Route": { always: api, properties: plain("ApiId RouteKey Target") },
    "AWS::ApiGatewayV2::Integration": {
      always: api,
      properties: plain("ApiId IntegrationType IntegrationUri PayloadFormatVersion TimeoutInMillis"),
    },
    "AWS::ApiGatewayV2::Stage": {
      always: api,
      properties: {
        ...plain("ApiId StageName AutoDeploy DefaultRouteSettings"),
        AccessLogSettings: [
          may("logs", "CreateLogDelivery GetLogDelivery UpdateLogDelivery DeleteLogDelivery ListLogDeliveries", "*"),
          may("logs", "PutResourcePolicy DescribeResourcePolicies", "*"),
        ],
      },
    },
    "AWS::Events::EventBus": {
      always: [
        may(
          "events",
          "CreateEventBus DescribeEventBus DeleteEventBus TagResource UntagResource ListTagsForResource",
          arns.bus,
        ),
      ],
      properties: plain("Name"),
    },
    "AWS::Events::Rule": {
      always: [
        may("events", "PutRule DescribeRule DeleteRule TagResource UntagResource ListTagsForResource", ...arns.rules),
        may("events", "PutTargets RemoveTargets ListTargetsByRule", ...arns.rules),
      ],
      properties: plain("Name EventBusName EventPattern ScheduleExpression State Targets"),
    },
    "AWS::SQS::Queue": {
      always: [
        may("sqs", "CreateQueue DeleteQueue GetQueueUrl GetQueueAttributes SetQueueAttributes", arns.queues),
        may("sqs", "TagQueue UntagQueue ListQueueTags", arns.queues),
      ],
      properties: plain("MessageRetentionPeriod SqsManagedSseEnabled"),
    },
    "AWS::SQS::QueuePolicy": {
      always: [may("sqs", "SetQueueAttributes", arns.queues)],
      properties: plain("Queues PolicyDocument"),
    },
    "AWS::EKS::AccessEntry": {
      always: [
        may("eks", "DescribeCluster CreateAccessEntry TagResource", arns.cluster(cluster)),
        may(
          "eks",
          "DescribeAccessEntry UpdateAccessEntry DeleteAccessEntry ListAssociatedAccessPolicies DisassociateAccessPolicy TagResource UntagResource",
          arns.accessEntries(cluster),
        ),
      ],
      properties: {
        ...plain("ClusterName PrincipalArn KubernetesGroups"),
        AccessPolicies: [may("eks", "AssociateAccessPolicy", arns.accessEntries(cluster))],
      },
    },
    "AWS::CloudWatch::Alarm": {
      always: [
        may(
          "cloudwatch",
          "PutMetricAlarm DescribeAlarms DeleteAlarms TagResource UntagResource ListTagsForResource",
          arns.alarms,
        ),
      ],
      properties: {
        ...plain("AlarmDescription Namespace MetricName Dimensions Statistic Period Metrics EvaluationPeriods"),
        ...plain("ComparisonOperator Threshold TreatMissingData AlarmActions OKActions"),
      },
    },
    "AWS::CloudWatch::Dashboard": {
      always: [
        may(
          "cloudwatch",
          "PutDashboard GetDashboard DeleteDashboards TagResource UntagResource ListTagsForResource",
          arns.dashboard,
        ),
      ],
      properties: plain("DashboardName DashboardBody"),
    },
  };
}

function statementsFor(arns: Arns, id: string, resource: TemplateResource): Statement[] {
  const unknown = (what: string) => new Error(`The rights to deploy ${id} are not known: it has ${what}.`);
  const needs = needsByType(arns, resource)[resource.Type];
  if (!needs) throw unknown(`the type ${resource.Type}`);
  const given = Object.entries(resource.Properties ?? {}).filter(([, value]) => value !== undefined);
  const further = given.flatMap(([name]) => {
    if (!needs.properties[name]) throw unknown(`the property ${name}`);
    return needs.properties[name];
  });
  return [...needs.always, ...further];
}

/** What it takes to deploy, upgrade and remove `template`. Throws on a resource whose needs are not listed above. */
export function deployerPolicy(template: Template, target: Target) {
  if (target.account !== undefined && !/^\d{12}$/.test(target.account)) {
    throw new Error("--account must be an AWS account's number, of 12 digits.");
  }
  const arns = arnsOf(target);
  const all = [
    ...ownCalls(arns),
    ...Object.entries(template.Resources).flatMap(([id, resource]) => statementsFor(arns, id, resource)),
  ];
  const merged = new Map<string, Statement>();
  for (const each of all) {
    const key = JSON.stringify([each.Resource, each.Condition]);
    const actions = new Set([merged.get(key)?.Action ?? [], each.Action].flat());
    merged.set(key, { ...each, Action: [...actions].sort() });
  }
  return policy([...merged.values()]);
}
