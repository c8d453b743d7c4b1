import { all } from "../../../clients/async.ts";
import { ignoring } from "../../../clients/kube/errors.ts";
import { nodes } from "../../../model/api/core.ts";
import { setupProblems, sizeProblems } from "../../../scheduling/reports/setup-problems.ts";
import { openFleet } from "../../insight/source.ts";
import type { Access } from "../connect.ts";
import { type Checkup, passed, warning } from "./checkup.ts";

export async function checkQueues({ manager, namespace }: Access): Promise<Checkup[]> {
  const [{ catalog, workloads }, own] = await all([
    openFleet(manager, { namespace }),
    ignoring([403], manager.list(nodes, { maxPages: 1 })),
  ]);
  if (!catalog)
    return [warning("Queues", "Not checked: you may not read the whole manager.", "Ask an administrator to run this.")];
  const managerHasNodes = own && own.items.length > 0;
  const problems = [
    ...setupProblems({ catalog, managerHasNodes, nowMs: Date.now() }),
    ...sizeProblems(workloads.length),
  ];
  if (!problems.length) return [passed("Queues", "Queues, flavors and nodes agree.")];
  return problems.map(({ object, message, fix }) => warning(object, message, fix));
}
