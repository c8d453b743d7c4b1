import type { JobKind } from "../../model/jobs/job-kind.ts";
import type { JobKindDescription } from "../../model/jobs/kinds/described.ts";
import type { Plugin } from "./plugin.ts";
import type { Profile } from "./profile.ts";

/** The default export of `berth.config.ts`, which is bundled into the functions. */
export interface Config {
  /** They join the built-in profile, and any SchedulingProfile may name them. */
  readonly plugins?: readonly Plugin[];
  /** Chosen by name, as SchedulingProfiles are. A SchedulingProfile of the same name goes first. */
  readonly profiles?: readonly Profile[];
  readonly jobKinds?: readonly (JobKind | JobKindDescription)[];
}

export const defineConfig = (config: Config): Config => config;
