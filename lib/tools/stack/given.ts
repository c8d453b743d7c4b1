import * as z from "zod";
import { describeProblems } from "../../model/api/problems.ts";
import type { Given } from "./values.ts";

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
