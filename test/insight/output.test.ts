import { load, YAML11_SCHEMA } from "js-yaml";
import { expect, test } from "vitest";
import { exposition } from "../../lib/scheduling/reports/metrics.ts";
import { formatted } from "../../lib/tools/cli/output/format.ts";
import { age, table } from "../../lib/tools/cli/output/text.ts";
import { podAdvice, podStatus } from "../../lib/tools/insight/pod-trouble.ts";

const HOSTILE = "a\u001b]0;title\u0007\u009b2J\u202e\r\nb";
const CONTROL = /[\p{Cc}\p{Bidi_Control}]/u;

test("a cell stays on its line, and an empty one keeps its column", () => {
  const columns = ["name", "reason"].map((field) => ({ title: field, cell: (row) => row[field] }));
  const [, ...rows] = table(columns, [{ reason: HOSTILE }]).split("\n");
  expect(rows).toEqual(["-      a\\u001b]0;title\\u0007\\u009b2J\\u202e\\r\\nb"]);
});

test.each(["json", "yaml"])("-o %s has no control characters, and reads back the same", async (output) => {
  const data = { reason: HOSTILE, plain: "x\u202ey", lines: "x\n\u009by", name: "no" };
  const text = await formatted({ output }, data, () => "");
  expect(text.replaceAll("\n", "")).not.toMatch(CONTROL);
  expect(load(text, { schema: YAML11_SCHEMA })).toEqual(data);
});

test.each([
  [-5, "0s"],
  [59, "59s"],
  [200, "3m20s"],
  [3600, "1h"],
  [12.5 * 3600, "12h"],
  [26 * 3600, "1d2h"],
])("%d seconds are %s", (seconds, text) => {
  expect(age(new Date(0).toISOString(), seconds * 1000)).toBe(text);
});

test("a label's value is escaped for Prometheus", () => {
  const samples = [[{ flavor: 'a"\\\n' }, Number.POSITIVE_INFINITY]];
  expect(exposition([{ name: "x", help: "Help.", samples }])).toContain('x{flavor="a\\"\\\\\\n"} +Inf\n');
});

test.each([
  ["OOMKilled", { containers: [{ state: "Terminated", reason: "OOMKilled", exitCode: 137 }] }, /memory limit/],
  ["CrashLoopBackOff", { containers: [{ reason: "CrashLoopBackOff", lastReason: "OOMKilled" }] }, /memory limit/],
  ["Unschedulable", { reason: "Unschedulable", containers: [] }, /No node takes it/],
  ["Pending", { containers: [] }, /^$/],
])("a pod that is %s gets its next step", (status, state, advice) => {
  const pod = { phase: "Pending", ...state };
  expect(podStatus(pod).status).toBe(status);
  expect(podAdvice({ pods: [pod] }).join()).toMatch(advice);
});
