import { expect, test } from "vitest";
import { ADMISSION_CLAUSES, admissionModel } from "./admission.ts";
import { DISPATCH_CLAUSES, dispatchModel } from "./dispatch.ts";
import { search } from "./search.ts";

// These are models, and run none of Berth's code. The tests in test/chaos force such traces on the real thing.

const VERDICT = { broken: undefined, trace: [] };

test("no order of three writers' steps exceeds the quota", () => {
  const { stepNames, ...result } = search(admissionModel(3));
  expect(result).toMatchObject(VERDICT);
  expect([...stepNames]).toEqual(expect.arrayContaining(["fence", "fail to fence", "a write arrives"]));
});

test.each(ADMISSION_CLAUSES)("admission needs that %s", (clause) => {
  expect(search(admissionModel(2, clause)).broken).toBe("Quota is never exceeded");
});

test.each([
  ["by dispatch", false],
  ["with the reservation", true],
])("no order of two dispatchers' steps runs a job twice or without quota, if it is claimed %s", (_, claimsAtOnce) => {
  const { stepNames, ...result } = search(dispatchModel(2, undefined, claimsAtOnce));
  expect(result).toMatchObject(VERDICT);
  expect([...stepNames]).toEqual(expect.arrayContaining(["start", "finish", "delete", "release"]));
});

test.each(DISPATCH_CLAUSES)("dispatch needs that %s", (clause) => {
  expect(search(dispatchModel(2, clause)).broken).toBeDefined();
});

test.each(["a copy is created held", "the Workload is read after the copy that is to start"] as const)(
  "a claim with the reservation still needs that %s",
  (clause) => {
    expect(search(dispatchModel(2, clause, true)).broken).toBeDefined();
  },
);
