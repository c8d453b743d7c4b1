import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import * as z from "zod";
import { stringMap } from "../../model/api/meta.ts";
import { PARAMETERS_OUTPUT } from "./complete.ts";
import type { Given } from "./values.ts";

/** The AWS account as the person who deploys sees it. */
export interface Account {
  readonly clientOptions: object;
  readonly region: string;
  warn(message: string): void;
}

export const isFault = (error: unknown, name: string): error is Error => error instanceof Error && error.name === name;

export const recordedParameters = (output: unknown): Given => stringMap.parse(JSON.parse(z.string().parse(output)));

/** Undefined until a deploy of this stack has succeeded. */
export async function deployedParameters(account: Account, stackName: string): Promise<Given | undefined> {
  try {
    const client = new CloudFormationClient(account.clientOptions);
    const { Stacks: stacks } = await client.send(new DescribeStacksCommand({ StackName: stackName }));
    const output = stacks?.[0]?.Outputs?.find(({ OutputKey }) => OutputKey === PARAMETERS_OUTPUT);
    return output && recordedParameters(output.OutputValue);
  } catch (error) {
    if (isFault(error, "ValidationError") && error.message.includes("does not exist")) return undefined;
    throw error;
  }
}
