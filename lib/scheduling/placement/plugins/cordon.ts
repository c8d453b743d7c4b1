import type { Plugin } from "../plugin.ts";
import { success, unschedulable } from "../status.ts";

export const cordon = {
  name: "Cordon",
  filter(_cycle, { worker }) {
    if (worker?.spec.drain) return unschedulable("being drained");
    return worker?.spec.cordoned ? unschedulable("cordoned") : success;
  },
} satisfies Plugin;
