export interface TemplateResource {
  Type: string;
  Properties?: { Environment?: { Variables?: Record<string, unknown> }; [name: string]: unknown };
  DeletionPolicy?: "Retain";
  UpdateReplacePolicy?: "Retain";
  DependsOn?: string | string[] | undefined;
}
export type Resources = Record<string, TemplateResource>;

/** A CloudFormation template. */
export interface Template {
  Resources: Resources;
  Outputs: Record<string, { Value: unknown; Description?: string }>;
}

export const ref = (id: string) => ({ Ref: id });
export const arnOf = (id: string) => ({ "Fn::GetAtt": [id, "Arn"] });
export const sub = (text: string) => ({ "Fn::Sub": text });

/** What `sub` replaces with a fact of the stack, such as its `Region`. */
export const pseudo = (name: string) => `\${AWS::${name}}`;

/** The ARN of something in the stack's own account and region. */
export function ownArn(service: string, resource: string) {
  const region = service === "iam" ? "" : pseudo("Region");
  return sub(`arn:${pseudo("Partition")}:${service}:${region}:${pseudo("AccountId")}:${resource}`);
}

/** A reference already orders two resources, and cfn-lint warns of a DependsOn that repeats it. */
export function dropRedundantDependencies(resources: Resources): void {
  for (const resource of Object.values(resources)) {
    const text = JSON.stringify(resource.Properties ?? {});
    const isReferenced = (id: string) => text.includes(`{"Ref":"${id}"}`) || text.includes(`"Fn::GetAtt":["${id}"`);
    const kept = [resource.DependsOn ?? []].flat().filter((id) => !isReferenced(id));
    resource.DependsOn = kept.length ? kept : undefined;
  }
}

export interface Statement {
  readonly Effect: "Allow" | "Deny";
  readonly Action: string | readonly string[];
  readonly Resource?: unknown;
  readonly Principal?: object;
  readonly Condition?: object;
}

export const allow = (action: Statement["Action"], resource: unknown): Statement => ({
  Effect: "Allow",
  Action: action,
  Resource: resource,
});

export const policy = (statements: readonly Statement[]) => ({ Version: "2012-10-17", Statement: statements });

export function role(trusted: object, statements: readonly Statement[], name?: object): TemplateResource {
  return {
    Type: "AWS::IAM::Role",
    Properties: {
      RoleName: name,
      AssumeRolePolicyDocument: policy([{ Effect: "Allow", Principal: trusted, Action: "sts:AssumeRole" }]),
      Policies: statements.length ? [{ PolicyName: "berth", PolicyDocument: policy(statements) }] : undefined,
    },
  };
}
