import { onEvent } from "../lib/clients/lambda/on-event.ts";
import { reconcileCluster } from "../lib/controllers/reconcile-cluster/reconcile-cluster.ts";

export const handler = onEvent("ClusterChanged", reconcileCluster);
