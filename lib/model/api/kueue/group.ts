import { KUEUE } from "../names.ts";
import { apiGroup } from "../resource.ts";

export const kueueKind = apiGroup(KUEUE.group, "v1beta2");
