import { expect, onTestFinished, test } from "vitest";
import { OPTION } from "../../lib/model/api/names.ts";
import { aJob, eventually } from "../support/index.ts";
import { stage } from "./direct.ts";
import { NO_VIOLATIONS } from "./observer.ts";
import { holds, pathsIn } from "./watch.ts";

const look = (fleet, { name }) => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name });

export function cutOffWorker(fleetOf) {
  test("a leased job has stopped there before it starts elsewhere, and one without a lease runs twice", async () => {
    const fleet = fleetOf();
    const [first, second] = fleet.workers;
    const [leased, bare] = [await stage(fleet), await stage(fleet)];
    const request = { annotations: { [OPTION.clusters]: first.name }, podSpec: { terminationGracePeriodSeconds: 0 } };
    const lostAtOnce = { [OPTION.workerLostTimeout]: "1s" };
    await bare.editQueue({ metadata: { annotations: lostAtOnce } });
    await leased.editQueue({ metadata: { annotations: { ...lostAtOnce, [OPTION.runLease]: "6s" } } });
    for (const s of [bare, leased]) {
      await s.submit("train", request);
      await s.runsOn(first, "train");
      await s.editJob("train", { metadata: { annotations: { [OPTION.clusters]: null } } });
    }
    await eventually("the lease is renewed", async () => {
      await fleet.invoke("renew-leases");
      return (await leased.copyOn(first, "train")).spec.activeDeadlineSeconds > 6;
    });

    fleet.proxies[first.name].cut();
    onTestFinished(async () => {
      fleet.proxies[first.name].restore();
      await look(fleet, first);
    });
    void fleet.host.publish({ type: "ClusterChanged", name: first.name });
    await leased.runsOn(second, "train");
    expect(holds(await leased.copyOn(first, "train"), "Failed")).toBe(true);
    const lostWorkers = ["train had its worker declared lost"];
    expect(await leased.observer.violations()).toEqual({ ...NO_VIOLATIONS, lostWorkers });
    expect(holds(await leased.workload("train"), "Finished")).toBe(false);
    expect((await bare.observer.violations()).doubleRuns).toEqual(["train had live pods of two copies"]);
  });

  test("a lease that is too short for its renewals draws a warning", async () => {
    const fleet = fleetOf();
    const { namespace } = await stage(fleet);
    async function warningsFor(lease) {
      const body = aJob(namespace, "train", { queue: namespace, annotations: { [OPTION.runLease]: lease } });
      const options = { body, query: { dryRun: "All" } };
      return (await fleet.manager.client.connection.call("POST", pathsIn(namespace).jobs, options)).warnings;
    }
    expect(await warningsFor("179s")).toContain("can stop a healthy job");
    expect(await warningsFor("3m")).toBe("");
  });
}
