import { all } from "../../../clients/async.ts";
import { runBatches, workerClusters } from "../../../model/api/berth.ts";
import { type Budget, budgets } from "../../../model/api/budget.ts";
import { clusterQueues, cohorts, resourceFlavors } from "../../../model/api/kueue.ts";
import { KUEUE, OPTION } from "../../../model/api/names.ts";
import { pricesOn } from "../../../model/history/prices.ts";
import { describeFigures } from "../../../scheduling/admission/budgets.ts";
import { ordersByUse } from "../../../scheduling/admission/past-use.ts";
import { askHistory } from "../../insight/history.ts";
import { readKueueConfiguration } from "../../migrate/survey.ts";
import type { Access } from "../connect.ts";
import { type Checkup, failed, passed, warning } from "./checkup.ts";

/** `record-runs` comes each minute. */
const OVERDUE_AFTER_MS = 5 * 60_000;

export async function checkHistory({ manager, parameters: { namespace } }: Access): Promise<Checkup> {
  const waiting = await manager.listMetadata(runBatches, { namespace });
  const overdue = waiting.filter((each) => Date.now() - Date.parse(each.creationTimestamp ?? "") > OVERDUE_AFTER_MS);
  if (overdue.length) {
    const fix = "Read the log of record-runs. Nothing is lost, but they take up room on the manager.";
    return failed("History", `${overdue.length} RunBatches have waited over five minutes for the table.`, fix);
  }
  await askHistory(manager, undefined, { want: "runs", limit: 1 });
  return passed("History", "The table answers, and no run is overdue.");
}

/** Says nothing where there are no prices, budgets or queues that share by use. */
export async function checkAccounting(access: Access): Promise<Checkup[]> {
  const { manager } = access;
  const [own, queues, groups, flavors, workers, { configuration }] = await all([
    manager.list(budgets),
    manager.list(clusterQueues),
    manager.list(cohorts),
    manager.list(resourceFlavors),
    manager.list(workerClusters),
    readKueueConfiguration(access),
  ]);
  const priced = [...flavors.items, ...workers.items].map((each) => ({ name: each.metadata.name, ...pricesOn(each) }));
  const cohortNames = [
    ...queues.items.map(({ spec }) => spec.cohortName),
    ...groups.items.map(({ spec }) => spec.parentName),
  ];

  function judge({ metadata, spec, status }: Budget): Checkup {
    const name = `Budget ${metadata.name}`;
    const queue = queues.items.find((each) => each.metadata.name === spec.clusterQueue);
    if (spec.cohort ? !cohortNames.includes(spec.cohort) : !queue)
      return warning(
        name,
        `It pays for nothing: there is no queue in ${spec.cohort ?? spec.clusterQueue}.`,
        "Correct its spec.",
      );
    const covered = queues.items
      .flatMap((each) => each.spec.resourceGroups ?? [])
      .flatMap((each) => each.coveredResources);
    const unknown = Object.keys(spec.hours ?? {}).find((resource) => !covered.includes(resource));
    if (unknown) return warning(name, `No queue has quota for ${unknown}.`, "Correct spec.hours.");
    if (spec.cost !== undefined && !priced.some(({ byName }) => byName?.size))
      return warning(
        name,
        "Nothing has a price, so nothing counts against its cost.",
        `Set ${OPTION.prices} on the flavors.`,
      );
    if (!status) return warning(name, "Admission has not looked at it yet.", "Run this again.");
    const message = `It has ${describeFigures(status.balance)} left, and renews at ${status.renewsAt}.`;
    const isUsedUp = Object.values(status.balance).some((left) => left <= 0);
    return isUsedUp ? warning(name, message, "Raise it, or wait for that day.") : passed(name, message);
  }

  const asking = [
    ...queues.items.filter(ordersByUse),
    ...groups.items.filter(({ metadata }) => metadata.annotations?.[OPTION.weighsPastUse] === "true"),
  ].map(({ metadata }) => metadata.name);
  const unshared = `Past use is not kept, and so orders nothing in ${asking.join(", ")}.`;
  return [
    ...priced.flatMap(({ name, problem }) =>
      problem ? failed(`Prices of ${name}`, problem, "Correct the annotation.") : [],
    ),
    ...own.items.map(judge),
    ...(asking.length && !configuration.admissionFairSharing
      ? [warning("Fair sharing", unshared, `Set admissionFairSharing in the ConfigMap ${KUEUE.configMap}.`)]
      : []),
  ];
}
