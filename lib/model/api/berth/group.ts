import { apiGroup } from "../resource.ts";

export const berthKind = apiGroup("berth.dev", "v1alpha1");
