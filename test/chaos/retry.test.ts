import { expect, test } from "vitest";
import { Refused, Unreachable } from "../../lib/clients/kube/errors.ts";
import { retrying } from "../../lib/clients/kube/retry.ts";

const refusal = (method, status) => new Refused("the manager", `${method} /apis/batch/v1/jobs/train`, status, "");

test.each([
  ["a conflict", refusal("PATCH", 409), 2],
  ["a deletion between its read and its write", refusal("PATCH", 404), 2],
  ["a busy server", refusal("POST", 429), 2],
  ["a lost reply", new Unreachable("the manager", "reset"), 2],
  ["a kind that is not served", refusal("GET", 404), "fails"],
  ["a denial", refusal("PATCH", 403), "fails"],
])("a step that meets %s", async (_, fault, wanted) => {
  const step = async (attempt) => (attempt === 1 ? Promise.reject(fault) : attempt);
  expect(await retrying(() => 60_000, step).catch(() => "fails")).toBe(wanted);
});
