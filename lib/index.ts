// What a user's `berth.config.ts` imports. Nothing here may import `#config`, which is that very file.

export type { FieldPath, JobKind, JobObject, Outcome, PodGroup } from "./model/jobs/job-kind.ts";
export type { JobKindDescription } from "./model/jobs/kinds/described.ts";
export { type Config, defineConfig } from "./scheduling/placement/config.ts";
export type {
  Cluster,
  Cycle,
  FilterPlugin,
  Job,
  Plugin,
  PluginArguments,
  PostBatchPlugin,
  PreFilterPlugin,
  PreScorePlugin,
  ScorePlugin,
} from "./scheduling/placement/plugin.ts";
export { builtInPlugins } from "./scheduling/placement/plugins/index.ts";
export { Profile } from "./scheduling/placement/profile.ts";
export {
  alreadySelected,
  type FilterStatus,
  lastResort,
  noRoom,
  skip,
  success,
  unschedulable,
} from "./scheduling/placement/status.ts";
