import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import * as z from "zod";
import { stringMap } from "../../model/api/meta.ts";
import { messageOf } from "../../model/api/problems.ts";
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

const fault = z.object({ errorMessage: z.string() });
const noted = z.object({ warnings: z.array(z.string()) });

/** The function ran, and failed. */
class InstallerFailed extends Error {}

/** Sends the deployed `deploy-crds` a direct request. Shows its warnings, and throws if it does. */
async function askInstaller(account: Account, name: string, request: object): Promise<unknown> {
  const lambda = new LambdaClient(account.clientOptions);
  const reply = await lambda.send(new InvokeCommand({ FunctionName: name, Payload: JSON.stringify(request) }));
  const payload: unknown = JSON.parse(reply.Payload?.transformToString() ?? "null");
  if (reply.FunctionError) throw new InstallerFailed(fault.parse(payload).errorMessage);
  for (const warning of noted.safeParse(payload).data?.warnings ?? []) account.warn(warning);
  return payload;
}

/** CloudFormation runs the custom resource only if the template has changed, and the manager may have changed instead. */
export async function repairManager(account: Account, stackName: string, installer: string): Promise<void> {
  try {
    const deployed = await deployedParameters(account, stackName);
    if (deployed && deployed.install !== "false") await askInstaller(account, installer, { action: "deploy" });
  } catch (error) {
    if (error instanceof InstallerFailed)
      throw new Error(`The stack is deployed, but its manager is not ready: ${error.message}`);
    account.warn(`The stack is deployed, but its manager could not be checked: ${messageOf(error)}`);
  }
}

const verdict = z.object({ allowed: z.boolean(), message: z.string().default("") });

async function readVerdict(account: Account, name: string, force: boolean): Promise<z.infer<typeof verdict>> {
  try {
    return verdict.parse(await askInstaller(account, name, { action: "check-remove", ...(force && { force }) }));
  } catch (error) {
    // The function is deleted only after it has taken Berth off the manager, so this is a removal that is being repeated.
    if (isFault(error, "ResourceNotFoundException")) return { allowed: true, message: "" };
    return { allowed: false, message: `Could not learn whether jobs are dispatched: ${messageOf(error)}` };
  }
}

/** Throws while a removal would strand jobs. It runs first, because the framework begins by emptying its bucket. */
export async function checkRemove(account: Account, stackName: string, installer: string, force: boolean) {
  const deployed = await deployedParameters(account, stackName);
  if (!deployed || deployed.install === "false") return;
  const { allowed, message } = await readVerdict(account, installer, force);
  if (!allowed && !force)
    throw new Error(`${message}\nNothing was removed. To go on regardless, pass --param force=true.`);
  if (force && message) account.warn(message);
}
