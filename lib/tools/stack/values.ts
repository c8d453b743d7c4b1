import * as z from "zod";
import { functionParameters, parseParameters } from "../../model/api/parameters.ts";
import { describeProblems } from "../../model/api/problems.ts";

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const value = z.union([scalar, z.array(scalar).transform((items) => items.join(","))]);
const paramsSection = z.record(z.string(), z.record(z.string(), value).nullable()).nullish();

function fromFlag(flag: string): [string, string] {
  const [, name, text] = /^([^=]+)=(.+)$/s.exec(flag) ?? [];
  if (!name || !text) throw new Error(`Wrong parameter ${flag}: write --param NAME=VALUE.`);
  return [name, text];
}

/** As in the framework, `--param` outranks the stage's entry under `params:`, and that outranks `default`. */
export function givenParameters(section: unknown, stage: string, flags: readonly string[] = []): Given {
  const parsed = paramsSection.safeParse(section);
  if (!parsed.success) throw new Error(`Wrong parameter under params: ${describeProblems(parsed.error)}`);
  return { ...parsed.data?.default, ...parsed.data?.[stage], ...Object.fromEntries(flags.map(fromFlag)) };
}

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
