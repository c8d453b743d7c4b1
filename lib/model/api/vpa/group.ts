import { apiGroup } from "../resource.ts";

export const vpaKind = apiGroup("autoscaling.k8s.io", "v1");
