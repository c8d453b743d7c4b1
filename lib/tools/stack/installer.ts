import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import * as z from "zod";
import type { Account } from "./account.ts";

const fault = z.object({ errorMessage: z.string() });

/** The function ran, and failed. */
export class InstallerFailed extends Error {}

const noted = z.object({ warnings: z.array(z.string()) });

/** Sends the deployed `deploy-crds` a direct request. Shows its warnings, and throws if it does. */
export async function askInstaller(account: Account, name: string, request: object): Promise<unknown> {
  const lambda = new LambdaClient(account.clientOptions);
  const reply = await lambda.send(new InvokeCommand({ FunctionName: name, Payload: JSON.stringify(request) }));
  const payload: unknown = JSON.parse(reply.Payload?.transformToString() ?? "null");
  if (reply.FunctionError) throw new InstallerFailed(fault.parse(payload).errorMessage);
  for (const warning of noted.safeParse(payload).data?.warnings ?? []) account.warn(warning);
  return payload;
}
