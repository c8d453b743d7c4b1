import {
  CORE_SCHEMA,
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  load,
  mapTag,
  mergeTag,
  seqTag,
} from "js-yaml";
import * as z from "zod";
import { describeProblems } from "../../../model/api/problems.ts";

/** What `serverless.yml` says of one function. */
export interface Wiring {
  readonly name: string;
  readonly timeoutMs: number;
  readonly memoryMb: number;
  readonly reservedConcurrency: number | undefined;
  readonly retries: number;
  readonly maxEventAgeMs: number;
  /** Null stands for a value that only a deployment knows. */
  readonly environment: Readonly<Record<string, string | null>>;
  readonly routeKeys: readonly string[];
  readonly patterns: readonly Pattern[];
  readonly schedulesMs: readonly number[];
}

/** For each top-level field of an event, the values that match. */
export type Pattern = Readonly<Record<string, readonly string[]>>;

const UNIT_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

const rate = z
  .templateLiteral(["rate(", z.int(), " ", z.enum(["minute", "hour", "day"]), z.enum(["", "s"]), ")"])
  .transform((text) => {
    const unitMs = Object.entries(UNIT_MS).find(([unit]) => text.includes(unit))?.[1] ?? 0;
    return Number(text.replace(/\D/g, "")) * unitMs;
  });

const trigger = z.strictObject({
  httpApi: z.string().optional(),
  eventBridge: z.object({ pattern: z.record(z.string(), z.array(z.string())) }).optional(),
  schedule: z
    .union([
      rate.transform((everyMs) => [everyMs]),
      z.object({ rate, enabled: z.boolean().default(true) }).transform((each) => (each.enabled ? [each.rate] : [])),
    ])
    .optional(),
});

const inheritable = z.object({
  timeout: z.number().optional(),
  memorySize: z.number().optional(),
  environment: z.record(z.string(), z.union([z.null(), z.coerce.string()])).optional(),
});

const service = z.object({
  provider: inheritable,
  functions: z.record(
    z.string(),
    inheritable.extend({
      reservedConcurrency: z.int().nullish(),
      maximumRetryAttempts: z.int().default(2),
      maximumEventAge: z.int().default(21_600),
      events: z.array(trigger).default([]),
    }),
  ),
});

const ANY_TAG = { matchByTagPrefix: true, identify: () => false };
const WITHOUT_CLOUDFORMATION = CORE_SCHEMA.withTags(
  mergeTag,
  defineScalarTag("!", { ...ANY_TAG, resolve: () => null }),
  defineSequenceTag("!", { ...seqTag, ...ANY_TAG, finalize: () => null }),
  defineMappingTag("!", {
    ...ANY_TAG,
    create: mapTag.create,
    addPair: mapTag.addPair,
    has: mapTag.has,
    keys: () => [],
    get: () => null,
    finalize: () => null,
  }),
);

/** Fills in `${berth:NAME}`. CloudFormation's tags and the framework's other variables become null. */
function resolved(source: string, values: Readonly<Record<string, unknown>>): unknown {
  const written = load(source, { schema: WITHOUT_CLOUDFORMATION, filename: "serverless.yml" });
  return JSON.parse(JSON.stringify(written), (_, value) => {
    if (typeof value !== "string" || !value.includes("${")) return value;
    return values[/^\$\{berth:(\w+)\}$/.exec(value)?.[1] ?? ""] ?? null;
  });
}

/** Throws on a trigger that the local host could not honour. The defaults are the framework's. */
export function readWiring(source: string, values: Readonly<Record<string, unknown>>): Wiring[] {
  const parsed = service.safeParse(resolved(source, values));
  if (!parsed.success) throw new Error(`The local host cannot run serverless.yml: ${describeProblems(parsed.error)}`);
  const { provider, functions } = parsed.data;
  return Object.entries(functions).map(([name, own]) => ({
    name,
    timeoutMs: (own.timeout ?? provider.timeout ?? 6) * 1000,
    memoryMb: own.memorySize ?? provider.memorySize ?? 1024,
    reservedConcurrency: own.reservedConcurrency ?? undefined,
    retries: own.maximumRetryAttempts,
    maxEventAgeMs: own.maximumEventAge * 1000,
    environment: { ...provider.environment, ...own.environment },
    routeKeys: own.events.flatMap(({ httpApi }) => httpApi ?? []),
    patterns: own.events.flatMap(({ eventBridge }) => (eventBridge ? [eventBridge.pattern] : [])),
    schedulesMs: own.events.flatMap(({ schedule }) => schedule ?? []),
  }));
}
