import type { Wiring } from "./wiring.ts";

export const REGION = "us-east-1";
export const BUS = "berth-local";
export const TABLE = "berth-history";

/** What CloudFormation would work out on AWS. */
export interface Deployment {
  readonly stack: string;
  readonly apiUrl: string;
  readonly apiCertificate: string;
  readonly awsEndpoint: string;
  readonly compileCache: string;
}

/** A function's whole environment. It inherits nothing, so the user's own AWS credentials cannot reach it. */
export function variablesFor(wiring: Wiring, deployment: Deployment): Record<string, string> {
  const references: Record<string, string> = {
    BERTH_STACK: deployment.stack,
    BERTH_BUS: BUS,
    BERTH_TABLE: TABLE,
    BERTH_API_URL: deployment.apiUrl,
  };
  const declared = Object.entries(wiring.environment).flatMap(([name, written]) => {
    const value = written ?? references[name];
    return value === undefined ? [] : [[name, value]];
  });
  const caBundle = { BERTH_API_CA_BUNDLE: Buffer.from(deployment.apiCertificate).toString("base64") };
  return {
    ...Object.fromEntries(declared),
    ...("BERTH_API_URL" in wiring.environment && caBundle),
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: "local",
    AWS_SECRET_ACCESS_KEY: "local",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_ENDPOINT_URL: `${deployment.awsEndpoint}/${wiring.name}`,
    AWS_LAMBDA_FUNCTION_NAME: wiring.name,
    AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(wiring.memoryMb),
    AWS_LAMBDA_INITIALIZATION_TYPE: "on-demand",
    NODE_COMPILE_CACHE: deployment.compileCache,
    TZ: "UTC",
  };
}
