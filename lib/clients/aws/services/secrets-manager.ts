import {
  GetSecretValueCommand,
  SecretsManagerClient,
  type SecretsManagerClientConfig,
} from "@aws-sdk/client-secrets-manager";
import { CLIENT_OPTIONS, calling } from "./calls.ts";

export async function readSecret(name: string, options: SecretsManagerClientConfig = CLIENT_OPTIONS): Promise<string> {
  const secret = await calling(
    `read the secret ${name} from Secrets Manager`,
    "It must be in the stack's account and region.",
    new SecretsManagerClient(options).send(new GetSecretValueCommand({ SecretId: name })),
  );
  return secret.SecretString ?? new TextDecoder().decode(secret.SecretBinary);
}
