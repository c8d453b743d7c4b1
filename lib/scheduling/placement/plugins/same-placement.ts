import type { Plugin } from "../plugin.ts";
import { alreadySelected, skip, success } from "../status.ts";

/** Picks no cluster twice, and prefers the one that ran the job before, where its images are cached. */
export const samePlacement = {
  name: "SamePlacement",
  preFilter: ({ selected }) => (selected.length > 0 ? success : skip),
  filter: ({ selected }, { name }) => (selected.includes(name) ? alreadySelected : success),
  preScore: ({ job }) => (job.departure ? success : skip),
  score: ({ job }, { name }) => (job.departure?.cluster === name ? 1 : 0),
} satisfies Plugin;
