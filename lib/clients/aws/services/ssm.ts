import { GetParameterCommand, SSMClient, type SSMClientConfig } from "@aws-sdk/client-ssm";
import { CLIENT_OPTIONS, calling } from "./calls.ts";

export async function readParameter(name: string, options: SSMClientConfig = CLIENT_OPTIONS): Promise<string> {
  const { Parameter: parameter } = await calling(
    `read the SSM parameter ${name}`,
    "It must be in the stack's account and region.",
    new SSMClient(options).send(new GetParameterCommand({ Name: name, WithDecryption: true })),
  );
  return parameter?.Value ?? "";
}
