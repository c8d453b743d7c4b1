import { workloadOutlines } from "../../model/api/outline.ts";
import type { Workload } from "../../model/api/workload.ts";
import { UNFINISHED } from "../../model/workload/phase.ts";
import type { KubeClient } from "../kube/client.ts";
import { listAgain } from "../kube/mirror.ts";

/** The outlines of the Workloads that are not labelled finished. `narrowing` is a further label selector. */
export const listUnfinished = (manager: KubeClient, narrowing?: string): Promise<Workload[]> =>
  listAgain(manager, workloadOutlines, { labelSelector: narrowing ? `${UNFINISHED},${narrowing}` : UNFINISHED });
