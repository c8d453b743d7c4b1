import { expect, test } from "vitest";
import { expired } from "../../lib/controllers/sweep/retention.ts";
import { parseConfiguration } from "../../lib/model/api/configuration.ts";
import { evicted, released, reserved } from "../../lib/model/workload/transitions.ts";

const NOW = Date.parse("2030-01-01T00:00:00Z");
const HOUR = 3_600_000;

const job = { apiVersion: "batch/v1", kind: "Job", name: "train", uid: "job", controller: true };

function deactivated({ cause = "RequeuingLimitExceeded", active = false, owners = [job], isReleased = true }) {
  const metadata = { namespace: "a", name: "job-train", uid: "workload", ownerReferences: owners };
  const admission = { clusterQueue: "q", podSetAssignments: [] };
  const holding = reserved({ metadata, spec: { active, podSets: [] } }, { id: "1", admission, checks: [] }, NOW);
  const leaving = evicted(holding, { reason: "Deactivated", cause, message: "" }, NOW);
  return isReleased ? released(leaving, NOW) : leaving;
}

test.each([
  { title: "deletes the job, so that it does not run again", deleted: ["jobs a/train job"] },
  { title: "deletes a Workload that has no job", owners: [], deleted: ["workloads a/job-train workload"] },
  { title: "waits for its time", afterMs: HOUR - 1, deleted: [] },
  { title: "spares what a user deactivated", cause: "", deleted: [] },
  { title: "spares what was activated again", active: true, deleted: [] },
  { title: "spares what still holds quota", isReleased: false, deleted: [] },
  { title: "is not implied by afterFinished", policy: "afterFinished: 0s", deleted: [] },
])("afterDeactivatedByKueue $title", ({ policy = "afterDeactivatedByKueue: 1h", afterMs = HOUR, deleted, ...rest }) => {
  const { configuration } = parseConfiguration(`objectRetentionPolicies: { workloads: { ${policy} } }`);
  const due = expired({ unfinished: [deactivated(rest)], finished: [] }, configuration, NOW + afterMs);
  expect(
    due.map(({ location, target }) => `${location.plural} ${target.namespace}/${target.name} ${target.uid}`),
  ).toEqual(deleted);
});
