import { AssumeRoleCommand, STSClient } from "@aws-sdk/client-sts";
import { CLIENT_OPTIONS, type Credentials, calling } from "./calls.ts";

/** The session lasts an hour, the most that STS gives a role that was assumed by a role. */
export async function assumeRole(roleArn: string, credentials: Credentials): Promise<Credentials> {
  // The session's name shows in the cluster's audit log.
  const session = process.env.AWS_LAMBDA_FUNCTION_NAME ?? "berth";
  const command = new AssumeRoleCommand({ RoleArn: roleArn, RoleSessionName: session });
  const { Credentials: granted } = await calling(
    `assume the role ${roleArn}`,
    "A worker's role must trust Berth's runtime role, and be listed in the parameter workerRoles.",
    new STSClient({ ...CLIENT_OPTIONS, credentials: { ...credentials } }).send(command),
  );
  if (!granted?.AccessKeyId || !granted.SecretAccessKey) throw new Error(`STS gave no credentials for ${roleArn}.`);
  return {
    accessKeyId: granted.AccessKeyId,
    secretAccessKey: granted.SecretAccessKey,
    sessionToken: granted.SessionToken,
    expiration: granted.Expiration,
  };
}
