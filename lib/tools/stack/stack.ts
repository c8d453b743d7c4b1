import { type Place, parsePlace } from "../../model/api/manager-place.ts";
import { parseParameters, type StackParameters } from "../../model/api/parameters.ts";
import type { Given } from "./values.ts";

export const GRANTS = ["read", "clusters", "publish", "install", "query", "record"] as const;
export type Grant = (typeof GRANTS)[number];

export interface StackFunction {
  /** Its key in `serverless.yml`. */
  readonly key: string;
  /** Its name in Lambda. */
  readonly name: string;
  readonly may: readonly Grant[];
  /** A rule on the stack's bus invokes it. */
  readonly onBus: boolean;
}

/** Everything that decides what a deploy creates, beyond `serverless.yml` itself. */
export interface Stack {
  readonly name: string;
  readonly given: Given;
  readonly parameters: StackParameters;
  /** Absent only in a package that was built to be looked at. */
  readonly manager: Place | undefined;
  readonly functions: readonly StackFunction[];
}

// With the longest region's name and "-installer", a role's name must fit in 64 characters.
const MAX_STACK_NAME = 39;

function firstConflict(parameters: StackParameters): string | undefined {
  const { manager, installer, subnets, securityGroups, alarms, alarmTopic } = parameters;
  if (manager?.startsWith("file:")) {
    return "manager: a function cannot read a file of this machine. Use eks:NAME, ssm:NAME or secretsmanager:NAME";
  }
  if (installer && [manager, installer].some((place) => !/^(ssm|secretsmanager):/.test(place ?? ""))) {
    return "installer: it and manager must both be kubeconfigs, at ssm:NAME or secretsmanager:NAME";
  }
  if (subnets && !securityGroups) return "securityGroups: must be given with subnets";
  if (securityGroups && !subnets) return "subnets: must be given with securityGroups";
  if (alarmTopic && !alarms) return "alarmTopic: nothing would notify it while alarms is false";
  return undefined;
}

/** Throws an error that names the parameter at fault. */
export function describeStack(name: string, given: Given, functions: readonly StackFunction[]): Stack {
  const parameters = parseParameters(given);
  const conflict = firstConflict(parameters);
  if (conflict) throw new Error(`Wrong parameter ${conflict}.`);
  if (name.length > MAX_STACK_NAME) {
    throw new Error(`The stack's name ${name} is over ${MAX_STACK_NAME} characters long. Use a shorter stage.`);
  }
  const manager = parameters.manager === undefined ? undefined : parsePlace(parameters.manager);
  return { name, given, parameters, manager, functions };
}
