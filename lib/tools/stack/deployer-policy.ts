import type { Template, TemplateResource } from "./template.ts";
import { allow, policy, type Statement } from "./template.ts";

interface Target {
  readonly stack: string;
  readonly region: string;
  readonly account?: string | undefined;
}

/** Stands for the properties that take no right beyond those of their resource. */
const plain = (names: string) => Object.fromEntries(names.split(" ").map((name) => [name, []]));

/** Allows actions of one service, given with spaces between them, on these resources. */
const on =
  (service: string, ...resources: string[]) =>
  (actions: string): Statement =>
    allow(
      actions.split(" ").map((action) => `${service}:${action}`),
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

function scopesOf({ stack, region, account = "*" }: Target) {
  const named = (service: string, names: string[], where = `${region}:${account}`) =>
    on(service, ...names.map((name) => `arn:${partitionOf(region)}:${service}:${where}:${name}`));
  const madeUp = `${`${stack}-`.slice(0, KEPT_OF_STACK_NAME)}*`;
  const logGroups = [`lambda/${stack}-*`, `http-api/${stack}`, `http-api/${stack}:*`];
  return {
    stack: named("cloudformation", [`stack/${stack}/*`]),
    bucket: named("s3", [madeUp.toLowerCase()], ":"),
    functions: named("lambda", [`function:${stack}-*`]),
    installer: named("lambda", [`function:${stack}-deploy-crds`]),
    roles: named("iam", [`role/${madeUp}`], `:${account}`),
    logGroups: named(
      "logs",
      logGroups.map((name) => `log-group:/aws/${name}`),
    ),
    // An API has no name in its ARN, only an ID that it gets when it is created.
    apis: named("apigateway", ["/apis", "/apis/*", "/tags/*"], `${region}:`),
    bus: named("events", [`event-bus/${stack}`]),
    rules: named("events", [`rule/${stack}/*`, `rule/${madeUp}`]),
    queues: named("sqs", [madeUp]),
    tables: named("dynamodb", [`table/${madeUp}`]),
    // One statement for both, since a managed policy holds only 6,144 characters.
    monitoring: on(
      "cloudwatch",
      `arn:${partitionOf(region)}:cloudwatch:${region}:${account}:alarm:${madeUp}`,
      `arn:${partitionOf(region)}:cloudwatch::${account}:dashboard/${stack}-${region}`,
    ),
    cluster: (name: string) => named("eks", [`cluster/${name}`]),
    accessEntries: (cluster: string) => named("eks", [`access-entry/${cluster}/role/${account}/${madeUp}`]),
  };
}
type Scopes = ReturnType<typeof scopesOf>;

/** The calls of the framework itself, and of Berth's checks. Reading a kubeconfig is left out: that check only warns. */
const ownCalls = ({ stack, bucket, functions, installer }: Scopes): Statement[] => [
  stack("CreateStack UpdateStack DeleteStack GetTemplate"),
  stack("DescribeStacks DescribeStackEvents DescribeStackResource ListStackResources"),
  on("cloudformation", "*")("ValidateTemplate"),
  bucket("ListBucket GetObject PutObject DeleteObject"),
  functions("GetFunction GetFunctionConcurrency"),
  on("lambda", "*")("GetAccountSettings"),
  installer("InvokeFunction"),
];

const TAGS = "TagResource UntagResource ListTagsForResource";

function needsByType(scopes: Scopes, clusterName: string): Record<string, Needs> {
  const { bucket, functions, installer, roles, logGroups, apis, bus, rules, queues, tables, monitoring } = scopes;
  const [cluster, accessEntries] = [scopes.cluster(clusterName), scopes.accessEntries(clusterName)];
  const [anyLogs, network] = [on("logs", "*"), on("ec2", "*")];
  const api = [apis("GET POST PUT PATCH DELETE TagResource UntagResource")];
  const rolePolicies = [roles("GetRolePolicy PutRolePolicy DeleteRolePolicy")];
  const toLambda = { StringEquals: { "iam:PassedToService": "lambda.amazonaws.com" } };
  const install = {
    always: [installer("InvokeFunction")],
    properties: plain("ServiceToken ServiceTimeout BundleHash Parameters Manager ApiUrl Phase"),
  };
  return {
    "Custom::BerthPrepare": install,
    "Custom::BerthInstall": install,
    "AWS::S3::Bucket": {
      always: [bucket("CreateBucket DeleteBucket GetBucketAcl PutBucketTagging TagResource UntagResource")],
      properties: { BucketEncryption: [bucket("GetEncryptionConfiguration PutEncryptionConfiguration")] },
    },
    "AWS::S3::BucketPolicy": {
      always: [bucket("GetBucketPolicy PutBucketPolicy DeleteBucketPolicy")],
      properties: plain("Bucket PolicyDocument"),
    },
    "AWS::Logs::LogGroup": {
      always: [logGroups(`CreateLogGroup DeleteLogGroup ${TAGS}`), anyLogs("DescribeLogGroups")],
      properties: { LogGroupName: [], RetentionInDays: [logGroups("PutRetentionPolicy")] },
    },
    "AWS::Logs::MetricFilter": {
      always: [logGroups("PutMetricFilter DeleteMetricFilter DescribeMetricFilters")],
      properties: plain("LogGroupName FilterPattern MetricTransformations"),
    },
    "AWS::IAM::Role": {
      always: [
        roles("CreateRole DeleteRole GetRole UpdateAssumeRolePolicy TagRole UntagRole"),
        roles("ListRolePolicies ListAttachedRolePolicies"),
      ],
      properties: { ...plain("RoleName AssumeRolePolicyDocument"), Policies: rolePolicies },
    },
    "AWS::IAM::RolePolicy": { always: rolePolicies, properties: plain("RoleName PolicyName PolicyDocument") },
    "AWS::Lambda::Function": {
      always: [
        functions("CreateFunction DeleteFunction UpdateFunctionCode UpdateFunctionConfiguration"),
        functions("TagResource UntagResource ListTags GetFunctionCodeSigningConfig GetFunctionRecursionConfig"),
        functions("GetRuntimeManagementConfig GetFunctionScalingConfig DeleteFunctionConcurrency"),
      ],
      properties: {
        ...plain("Code Handler Runtime FunctionName MemorySize Timeout Architectures Environment"),
        Role: [{ ...roles("PassRole"), Condition: toLambda }],
        ReservedConcurrentExecutions: [functions("PutFunctionConcurrency")],
        RecursiveLoop: [functions("PutFunctionRecursionConfig")],
        VpcConfig: [
          network("DescribeSecurityGroups DescribeSubnets DescribeVpcs"),
          network("DescribeNetworkInterfaces GetSecurityGroupsForVpc"),
        ],
      },
    },
    "AWS::Lambda::EventInvokeConfig": {
      always: ["Get", "Put", "Update", "Delete"].map((verb) => functions(`${verb}FunctionEventInvokeConfig`)),
      properties: plain("FunctionName Qualifier DestinationConfig MaximumRetryAttempts MaximumEventAgeInSeconds"),
    },
    "AWS::Lambda::Permission": {
      always: [functions("AddPermission RemovePermission GetPolicy")],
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
          anyLogs("CreateLogDelivery GetLogDelivery UpdateLogDelivery DeleteLogDelivery ListLogDeliveries"),
          anyLogs("PutResourcePolicy DescribeResourcePolicies"),
        ],
      },
    },
    "AWS::Events::EventBus": {
      always: [bus(`CreateEventBus DescribeEventBus DeleteEventBus ${TAGS}`)],
      properties: plain("Name"),
    },
    "AWS::Events::Rule": {
      always: [rules(`PutRule DescribeRule DeleteRule PutTargets RemoveTargets ListTargetsByRule ${TAGS}`)],
      properties: plain("Name EventBusName EventPattern ScheduleExpression State Targets"),
    },
    "AWS::SQS::Queue": {
      always: [
        queues("CreateQueue DeleteQueue GetQueueUrl GetQueueAttributes SetQueueAttributes"),
        queues("TagQueue UntagQueue ListQueueTags"),
      ],
      properties: plain("MessageRetentionPeriod SqsManagedSseEnabled"),
    },
    "AWS::SQS::QueuePolicy": { always: [queues("SetQueueAttributes")], properties: plain("Queues PolicyDocument") },
    "AWS::DynamoDB::Table": {
      always: [tables("CreateTable DescribeTable DeleteTable TagResource UntagResource ListTagsOfResource")],
      properties: {
        ...plain("BillingMode AttributeDefinitions KeySchema"),
        PointInTimeRecoverySpecification: [tables("UpdateContinuousBackups DescribeContinuousBackups")],
        TimeToLiveSpecification: [tables("UpdateTimeToLive DescribeTimeToLive")],
      },
    },
    "AWS::EKS::AccessEntry": {
      always: [
        cluster("DescribeCluster CreateAccessEntry TagResource"),
        accessEntries("DescribeAccessEntry UpdateAccessEntry DeleteAccessEntry TagResource UntagResource"),
        accessEntries("ListAssociatedAccessPolicies DisassociateAccessPolicy"),
      ],
      properties: {
        ...plain("ClusterName PrincipalArn KubernetesGroups"),
        AccessPolicies: [accessEntries("AssociateAccessPolicy")],
      },
    },
    "AWS::CloudWatch::Alarm": {
      always: [monitoring(`PutMetricAlarm DescribeAlarms DeleteAlarms ${TAGS}`)],
      properties: {
        ...plain("AlarmDescription Namespace MetricName Dimensions Statistic Period Metrics EvaluationPeriods"),
        ...plain("ComparisonOperator Threshold TreatMissingData AlarmActions OKActions"),
      },
    },
    "AWS::CloudWatch::Dashboard": {
      always: [monitoring(`PutDashboard GetDashboard DeleteDashboards ${TAGS}`)],
      properties: plain("DashboardName DashboardBody"),
    },
  };
}

function statementsFor(scopes: Scopes, id: string, resource: TemplateResource): Statement[] {
  const unknown = (what: string) => new Error(`The rights to deploy ${id} are not known: it has ${what}.`);
  const needs = needsByType(scopes, String(resource.Properties?.ClusterName))[resource.Type];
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
  const scopes = scopesOf(target);
  const all = [
    ...ownCalls(scopes),
    ...Object.entries(template.Resources).flatMap(([id, resource]) => statementsFor(scopes, id, resource)),
  ];
  const merged = new Map<string, Statement>();
  for (const each of all) {
    const key = JSON.stringify([each.Resource, each.Condition]);
    const actions = new Set([merged.get(key)?.Action ?? [], each.Action].flat());
    merged.set(key, { ...each, Action: [...actions].sort() });
  }
  return policy([...merged.values()]);
}
