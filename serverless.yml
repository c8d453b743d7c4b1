service: berth
frameworkVersion: "4"
configValidationMode: error

# The plugin checks the parameters, builds the bundles, and adds the roles, the alarms and the resource that sets up the
# manager. docs/deploy.md lists the parameters: give them with --param, or under `params:` here.
plugins:
  - ./lib/tools/stack/plugin.cjs

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  memorySize: 512
  deploymentMethod: direct
  versionFunctions: false
  logRetentionInDays: ${berth:logRetentionDays}
  logs:
    httpApi:
      # The route, never the path: a path may hold a key.
      format: >-
        {"id":"$context.requestId","time":"$context.requestTime","ip":"$context.identity.sourceIp",
        "route":"$context.routeKey","status":"$context.status","ms":"$context.responseLatency",
        "error":"$context.integrationErrorMessage"}
  environment:
    BERTH_PARAMETERS: ${berth:parameters}
    BERTH_STACK: !Ref AWS::StackId
    BERTH_BUS: !GetAtt Bus.Name

package:
  individually: true
  excludeDevDependencies: false
  patterns: ["!**"]

# `may` says what a function's role allows besides writing its log: `read` the manager, act on all `clusters`, `publish`
# to the bus, `install` on the manager, `query` the history table, or `record` in it.
functions:
  mutate-queue:
    handler: dist/functions/mutate-queue/index.handler
    package: { patterns: [dist/functions/mutate-queue/**] }
    may: []
    timeout: 10
    events:
      - httpApi: POST /queues/mutate

  mutate-spelling:
    handler: dist/functions/mutate-spelling/index.handler
    package: { patterns: [dist/functions/mutate-spelling/**] }
    may: []
    timeout: 10
    events:
      - httpApi: POST /kueue/mutate

  mutate-job:
    handler: dist/functions/mutate-job/index.handler
    package: { patterns: [dist/functions/mutate-job/**] }
    may: [read]
    timeout: 10
    events:
      - httpApi: POST /jobs/mutate/{key}
      - httpApi: POST /workers/{cluster}/mutate/{key}

  validate:
    handler: dist/functions/validate/index.handler
    package: { patterns: [dist/functions/validate/**] }
    may: [read]
    timeout: 10
    events:
      - httpApi: POST /queues/validate/{key}
      - httpApi: POST /kueue/validate

  notify:
    handler: dist/functions/notify/index.handler
    package: { patterns: [dist/functions/notify/**] }
    may: [read, publish]
    timeout: 10
    events:
      - httpApi: POST /notify/{cluster}/{key}

  logs:
    handler: dist/functions/logs/index.handler
    package: { patterns: [dist/functions/logs/**] }
    may: [clusters]
    timeout: 28
    events:
      - httpApi: POST /logs

  history:
    handler: dist/functions/history/index.handler
    package: { patterns: [dist/functions/history/**] }
    may: [clusters, query]
    timeout: 28
    memorySize: 1769 # A whole vCPU, for adding up a report.
    environment:
      BERTH_TABLE: !Ref History
    events:
      - httpApi: POST /history

  explain:
    handler: dist/functions/explain/index.handler
    package: { patterns: [dist/functions/explain/**] }
    may: [clusters, query]
    timeout: 28
    memorySize: 1769 # A whole vCPU, for running the scheduler ahead.
    environment:
      BERTH_TABLE: !Ref History
    events:
      - httpApi: POST /explain

  metrics:
    handler: dist/functions/metrics/index.handler
    package: { patterns: [dist/functions/metrics/**] }
    may: [clusters, query]
    timeout: 28
    memorySize: 1024
    environment:
      BERTH_TABLE: !Ref History
    events:
      - httpApi: GET /metrics

  reconcile-job:
    handler: dist/functions/reconcile-job/index.handler
    package: { patterns: [dist/functions/reconcile-job/**] }
    may: [clusters, publish]
    timeout: 60
    reservedConcurrency: ${berth:concurrency}
    maximumRetryAttempts: 2
    maximumEventAge: 300
    destinations: { onFailure: { type: eventBus, arn: !GetAtt Bus.Arn } }
    events:
      - eventBridge:
          eventBus: !GetAtt Bus.Name
          pattern: { source: [berth], detail-type: [JobChanged] }
          deadLetterQueueArn: !GetAtt DeadLetters.Arn

  admit:
    handler: dist/functions/admit/index.handler
    package: { patterns: [dist/functions/admit/**] }
    may: [clusters, publish]
    timeout: 300
    memorySize: 1024
    reservedConcurrency: ${berth:concurrency}
    maximumRetryAttempts: 2
    maximumEventAge: 300
    destinations: { onFailure: { type: eventBus, arn: !GetAtt Bus.Arn } }
    events:
      - eventBridge:
          eventBus: !GetAtt Bus.Name
          pattern: { source: [berth], detail-type: [AdmissionDue] }
          deadLetterQueueArn: !GetAtt DeadLetters.Arn

  dispatch:
    handler: dist/functions/dispatch/index.handler
    package: { patterns: [dist/functions/dispatch/**] }
    may: [clusters, publish]
    timeout: 60
    reservedConcurrency: ${berth:concurrency}
    maximumRetryAttempts: 2
    maximumEventAge: 300
    destinations: { onFailure: { type: eventBus, arn: !GetAtt Bus.Arn } }
    events:
      - eventBridge:
          eventBus: !GetAtt Bus.Name
          pattern: { source: [berth], detail-type: [DispatchDue] }
          deadLetterQueueArn: !GetAtt DeadLetters.Arn

  reconcile-cluster:
    handler: dist/functions/reconcile-cluster/index.handler
    package: { patterns: [dist/functions/reconcile-cluster/**] }
    may: [clusters, publish]
    timeout: 60
    environment:
      BERTH_API_URL: !Sub https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
    reservedConcurrency: ${berth:concurrency}
    maximumRetryAttempts: 2
    maximumEventAge: 300
    destinations: { onFailure: { type: eventBus, arn: !GetAtt Bus.Arn } }
    events:
      - eventBridge:
          eventBus: !GetAtt Bus.Name
          pattern: { source: [berth], detail-type: [ClusterChanged] }
          deadLetterQueueArn: !GetAtt DeadLetters.Arn

  reconcile-queue:
    handler: dist/functions/reconcile-queue/index.handler
    package: { patterns: [dist/functions/reconcile-queue/**] }
    may: [clusters, publish]
    timeout: 60
    reservedConcurrency: ${berth:concurrency}
    maximumRetryAttempts: 2
    maximumEventAge: 300
    destinations: { onFailure: { type: eventBus, arn: !GetAtt Bus.Arn } }
    events:
      - eventBridge:
          eventBus: !GetAtt Bus.Name
          pattern: { source: [berth], detail-type: [QueueChanged] }
          deadLetterQueueArn: !GetAtt DeadLetters.Arn

  # A scheduled run that fails is not repeated or kept: the next one does its work.
  sweep:
    handler: dist/functions/sweep/index.handler
    package: { patterns: [dist/functions/sweep/**] }
    may: [clusters, publish]
    timeout: 60
    memorySize: 768 # It holds every unfinished job and Workload.
    maximumRetryAttempts: 0
    maximumEventAge: 60
    events:
      - schedule: rate(1 minute)
      - eventBridge:
          eventBus: !GetAtt Bus.Name
          pattern: { source: [berth], detail-type: [SweepDue] }

  renew-leases:
    handler: dist/functions/renew-leases/index.handler
    package: { patterns: [dist/functions/renew-leases/**] }
    may: [clusters]
    timeout: 60
    maximumRetryAttempts: 0
    maximumEventAge: 60
    events:
      - schedule: rate(1 minute)

  record-runs:
    handler: dist/functions/record-runs/index.handler
    package: { patterns: [dist/functions/record-runs/**] }
    may: [clusters, query, record]
    timeout: 60
    maximumRetryAttempts: 0
    maximumEventAge: 60
    environment:
      BERTH_TABLE: !Ref History
    events:
      - schedule: rate(1 minute)

  collect-garbage:
    handler: dist/functions/collect-garbage/index.handler
    package: { patterns: [dist/functions/collect-garbage/**] }
    may: [clusters]
    timeout: 120
    maximumRetryAttempts: 0
    maximumEventAge: 60
    events:
      - schedule:
          rate: ${berth:gcRate}
          enabled: ${berth:gcEnabled}

  deploy-crds:
    handler: dist/functions/deploy-crds/index.handler
    package: { patterns: [dist/functions/deploy-crds/**] }
    may: [clusters, install]
    timeout: 300
    environment:
      BERTH_API_URL: !Sub https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}

resources:
  Resources:
    Bus:
      Type: AWS::Events::EventBus
      Properties:
        Name: ${self:service}-${sls:stage}

    # It outlasts the stack. Left without a name, it is never in the way of a later stack's table.
    History:
      Type: AWS::DynamoDB::Table
      DeletionPolicy: RetainExceptOnCreate
      UpdateReplacePolicy: Retain
      Properties:
        BillingMode: PAY_PER_REQUEST
        AttributeDefinitions: [{ AttributeName: pk, AttributeType: S }, { AttributeName: sk, AttributeType: S }]
        KeySchema: [{ AttributeName: pk, KeyType: HASH }, { AttributeName: sk, KeyType: RANGE }]
        # DynamoDB encrypts every table, by default with a key of its own.
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
        TimeToLiveSpecification: { AttributeName: expiresAt, Enabled: true }

    # Takes the events that a rule could not deliver, and those on which a function failed three times.
    DeadLetters:
      Type: AWS::SQS::Queue
      Properties:
        MessageRetentionPeriod: 1209600 # 14 days
        SqsManagedSseEnabled: true

    # Lambda also reports an event that was throttled until it expired. The sweep has done its work, so it is not kept.
    FailedInvocations:
      Type: AWS::Events::Rule
      Properties:
        EventBusName: !GetAtt Bus.Name
        EventPattern:
          source: [lambda]
          detail-type: [Lambda Function Invocation Result - Failure]
          detail: { responseContext: { functionError: [{ exists: true }] } }
        Targets:
          - { Id: DeadLetters, Arn: !GetAtt DeadLetters.Arn }

    DeadLettersPolicy:
      Type: AWS::SQS::QueuePolicy
      Properties:
        Queues: [!Ref DeadLetters]
        PolicyDocument:
          Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Principal: { Service: events.amazonaws.com }
              Action: sqs:SendMessage
              Resource: !GetAtt DeadLetters.Arn
              Condition:
                ArnLike:
                  aws:SourceArn: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${self:service}-${sls:stage}/*

  extensions:
    HttpApiStage:
      Properties:
        DefaultRouteSettings:
          ThrottlingRateLimit: ${berth:requestsPerSecond}
          ThrottlingBurstLimit: ${berth:requestBurst}

  Outputs:
    DeadLetterQueueUrl:
      Value: !Ref DeadLetters
    HistoryTable:
      Value: !Ref History
