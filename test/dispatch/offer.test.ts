import { expect, test } from "vitest";
import { replyIn } from "../../lib/controllers/dispatch/kueue-worker.ts";

const MADE = "2030-01-01T00:00:00Z";
const FULL = "insufficient unused quota for cpu in flavor a, 1 more needed";
const TOO_BIG = "insufficient quota for cpu in flavor b, request (9) > maximum capacity (4)";

const is = (type, reason = type, message = "") => ({ type, status: "True", reason, message });
const pending = (message, reason = "Pending") => ({ type: "QuotaReserved", status: "False", reason, message });
const anOffer = (conditions, active = true) => ({
  metadata: { creationTimestamp: MADE },
  spec: { active },
  status: {
    conditions,
    admission: conditions.some(({ type, status }) => type === "QuotaReserved" && status === "True") ? {} : undefined,
  },
});
const replyAfter = (seconds, offer) => replyIn(offer, Date.parse(MADE) + seconds * 1000);

test.each([
  ["has admitted it", [is("QuotaReserved"), is("Admitted")], { kind: "admitted" }],
  ["has admitted it and is evicting it", [is("QuotaReserved"), is("Admitted"), is("Evicted")], { kind: "deciding" }],
  ["has reserved quota, and awaits a check", [is("QuotaReserved")], { kind: "deciding" }],
  ["is preempting for it", [pending(`${FULL}. Pending the preemption of 1 workload(s)`)], { kind: "deciding" }],
  ["is full", [pending(FULL)], { kind: "declined", why: FULL }],
  ["is full in one flavor and too small in another", [pending(`${FULL}, ${TOO_BIG}`)], { kind: "declined" }],
  ["uses unknown words", [pending("not today")], { kind: "declined", why: "not today" }],
  ["is too small", [pending(TOO_BIG)], { kind: "refused", why: TOO_BIG }],
  ["lacks the resource", [pending("resource example.com/fpga unavailable in ClusterQueue")], { kind: "refused" }],
  ["has only tainted flavors", [pending("untolerated taint spot in flavor a")], { kind: "refused" }],
  ["has no flavor for its nodes", [pending("flavor a doesn't match node affinity")], { kind: "refused" }],
  ["lacks the queue", [pending("LocalQueue main doesn't exist", "Inadmissible")], { kind: "refused" }],
  ["is misconfigured", [pending("ClusterQueue a doesn't exist", "Misconfigured")], { kind: "refused" }],
  ["has stopped the queue", [pending("ClusterQueue a is inactive", "Suspended")], { kind: "refused" }],
  ["has no matching flavor", [pending("no", "NoMatchingFlavor")], { kind: "refused", why: "no" }],
  ["could never hold it", [pending("no", "ExceedsMaxQuota")], { kind: "refused" }],
  ["waits for quota, whatever its words", [pending(TOO_BIG, "WaitingForQuota")], { kind: "declined" }],
  ["waits for other jobs' pods", [pending("soon", "WaitingForPodsReady")], { kind: "declined" }],
  ["has no rack for it now", [pending("no", "TopologyPlacementFailed")], { kind: "declined" }],
  ["waits for its victims", [pending(FULL, "WaitingForPreemptedWorkloads")], { kind: "deciding" }],
  ["gives an unknown reason", [pending("no", "Asleep")], { kind: "declined" }],
  ["has ended it", [is("Finished", "OutOfSync", "no")], { kind: "refused", why: "its Kueue said OutOfSync: no" }],
])("a worker's Kueue that %s", (_, conditions, reply) => {
  for (const seconds of [0, 3600]) expect(replyAfter(seconds, anOffer(conditions))).toMatchObject(reply);
});

test("a deactivated offer is refused", () => {
  expect(replyAfter(0, anOffer([], false))).toEqual({ kind: "refused", why: "its Kueue deactivated it" });
});

test.each([[[]], [[pending("", "PendingEvaluation")]]])("a Kueue that says %j holds the job for 45 s", (conditions) => {
  expect(replyAfter(45, anOffer(conditions))).toEqual({ kind: "deciding" });
  expect(replyAfter(46, anOffer(conditions))).toEqual({ kind: "declined", why: "its Kueue has not looked at it" });
});
