import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readWiring } from "../../lib/tools/sandbox/host/wiring.ts";
import { stackValues } from "../../lib/tools/stack/values.ts";

const wiringWith = (params) => readWiring(readFileSync("serverless.yml", "utf8"), stackValues(params));
const named = (name, params = {}) => wiringWith(params).find((each) => each.name === name);

test("every function that has a file is wired", () => {
  const wired = wiringWith({}).map(({ name }) => `${name}.ts`);
  expect(wired).toEqual(expect.arrayContaining(readdirSync("functions")));
});

test.each([
  { gcInterval: "1m", schedulesMs: [60_000] },
  { gcInterval: "2h", schedulesMs: [7_200_000] },
  { gcInterval: "0", schedulesMs: [] },
])("gcInterval=$gcInterval sets the collector's schedule", ({ gcInterval, schedulesMs }) => {
  expect(named("collect-garbage", { gcInterval }).schedulesMs).toEqual(schedulesMs);
});

test("an event function has its rule, retries and cap", () => {
  expect(named("dispatch", { concurrency: "7" })).toMatchObject({
    reservedConcurrency: 7,
    retries: 2,
    patterns: [{ source: ["berth"], "detail-type": ["DispatchDue"] }],
    environment: { BERTH_BUS: null },
  });
});

test.each(["sqs: a-queue", "schedule: cron(0 1 * * ? *)", "eventBridge: { pattern: { source: [{ prefix: b }] } }"])(
  "a trigger that the host cannot honour is refused: %s",
  (trigger) => {
    const source = `provider: {}\nfunctions:\n  one:\n    events:\n      - ${trigger}`;
    expect(() => readWiring(source, {})).toThrow("functions.one.events[0]");
  },
);
