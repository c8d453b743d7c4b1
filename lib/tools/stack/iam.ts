import type { TemplateResource } from "./template.ts";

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
