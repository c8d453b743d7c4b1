import { OPTION } from "../../../model/api/names.ts";
import type { Job, Plugin } from "../plugin.ts";
import { skip, success, unschedulable } from "../status.ts";

const homeOf = (job: Job): string | undefined => (job.tiedToVolumes ? job.departure?.cluster : undefined);

export const dependencies = {
  name: "Dependencies",
  preFilter: ({ job }) => (job.missingObjects.size > 0 || homeOf(job) ? success : skip),
  filter({ job }, { name }) {
    const home = homeOf(job);
    if (home && home !== name) {
      return unschedulable(`the job's volumes are on ${home} (annotate it ${OPTION.movable}=true to let it move)`);
    }
    const missing = job.missingObjects.get(name);
    return missing?.length ? unschedulable(`lacks ${missing.join(", ")}`) : success;
  },
} satisfies Plugin;
