import type { Plugin } from "../plugin.ts";
import { success, unschedulable } from "../status.ts";

export const apiServed = {
  name: "APIServed",
  filter({ job: { kind } }, { worker }) {
    const served = worker?.status?.jobKinds;
    return kind && served && !served.includes(kind) ? unschedulable(`does not serve ${kind}`) : success;
  },
} satisfies Plugin;
