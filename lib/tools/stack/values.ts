import { functionParameters, parseParameters } from "../../model/api/parameters.ts";

/** Parameters as they were typed, before parsing. */
export type Given = Readonly<Record<string, string>>;

/** The value of `BERTH_PARAMETERS`. Its order is fixed, so that the order of flags never changes the stack. */
export function parametersForFunctions(given: Given): string {
  return JSON.stringify(given, Object.keys(functionParameters.shape));
}

const SMALL_API_QUOTA_REGIONS = [
  ...["af-south-1", "ap-south-2", "ap-southeast-3", "ap-southeast-4", "ap-southeast-5", "ap-southeast-7", "ca-west-1"],
  ...["eu-central-2", "eu-south-1", "eu-south-2", "il-central-1", "me-central-1", "mx-central-1"],
];

/** What API Gateway allows an account by default. AWS raises the rate on request, and sets the burst itself. */
export const apiQuota = (region: string) =>
  SMALL_API_QUOTA_REGIONS.includes(region) ? { rate: 2500, burst: 1250 } : { rate: 10_000, burst: 5000 };

/** What `${berth:NAME}` stands for in `serverless.yml`, on AWS and in the local host alike. */
export function stackValues(given: Given, region = ""): Record<string, string | number | boolean> {
  const { gcInterval, concurrency, logRetentionDays, requestsPerSecond } = parseParameters(given);
  const minutes = gcInterval / 60_000 || 1;
  return {
    parameters: parametersForFunctions(given),
    concurrency,
    gcEnabled: gcInterval > 0,
    gcRate: `rate(${minutes} minute${minutes === 1 ? "" : "s"})`,
    logRetentionDays,
    requestsPerSecond,
    requestBurst: Math.min(2 * requestsPerSecond, apiQuota(region).burst),
  };
}
