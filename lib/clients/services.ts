import { Logger } from "@aws-lambda-powertools/logger";
import * as z from "zod";
import type { BerthEvent, EventType } from "../model/api/events.ts";
import { stringMap } from "../model/api/meta.ts";
import { type Parameters, parseParameters } from "../model/api/parameters.ts";
import type { KubeClient } from "./kube/client.ts";

/** What code that only reads or writes the manager needs. The `berth` command can supply it too. */
export interface ManagerAccess extends Pick<Settings, "parameters"> {
  readonly manager: KubeClient;
  /** The worker on which the job at hand was made, if it was not made on the manager. */
  readonly home?: { readonly name: string; readonly client: KubeClient } | undefined;
}

/** The cluster that holds the job at hand. */
export const homeClient = ({ home, manager }: Pick<ManagerAccess, "home" | "manager">): KubeClient =>
  home?.client ?? manager;

/** Everything outside itself that an event handler may use. */
export interface Services extends ManagerAccess, Settings {
  publish(events: readonly BerthEvent[]): Promise<void>;
  /** The event that this invocation handles. It need not send itself another to look at what it has just written. */
  readonly handles?: EventType | undefined;
  /** The time in milliseconds since 1970. */
  now(): number;
  /** The time left in this invocation. */
  remainingMs(): number;
}

/** What a deployment tells its functions, through their environment. */
export interface Settings {
  readonly parameters: Parameters;
  /** Names this deployment, so that two of them never serve one manager. */
  readonly stack: string;
  readonly bus: string;
  /** Where API servers reach the webhooks. Only the functions that install webhooks are told. */
  readonly apiUrl: string;
  /** The CA of `apiUrl` in base64, where it is not a public one. */
  readonly apiCaBundle: string | undefined;
}

const environment = z.object({
  BERTH_PARAMETERS: z.string().default("{}"),
  BERTH_STACK: z.string().default("berth"),
  BERTH_BUS: z.string().default(""),
  BERTH_API_URL: z.string().default(""),
  BERTH_API_CA_BUNDLE: z.string().optional(),
});

let read: Settings | undefined;

export function settings(): Settings {
  if (read) return read;
  const given = environment.parse(process.env);
  read = {
    parameters: parseParameters(stringMap.parse(JSON.parse(given.BERTH_PARAMETERS))),
    stack: given.BERTH_STACK,
    bus: given.BERTH_BUS,
    apiUrl: given.BERTH_API_URL,
    apiCaBundle: given.BERTH_API_CA_BUNDLE,
  };
  return read;
}

/** Log names and reasons, never objects: a job holds its pods' environment, and a request holds a path key. */
export const log = new Logger({ serviceName: "berth" });
