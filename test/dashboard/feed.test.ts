import { afterEach, expect, test, vi } from "vitest";
import { Refused, Unreachable } from "../../lib/clients/kube/errors.ts";
import { Feed } from "../../lib/tools/dashboard/feed.ts";
import { eventually } from "../support/wait.ts";
import { aSource, oneQueue } from "./in-memory.ts";

afterEach(() => vi.useRealTimers());

test("all pages share one set of watches, which ends after the last page", async () => {
  const source = aSource(oneQueue());
  const open = vi.fn(async () => source);
  const feed = new Feed(open);
  expect(open).not.toHaveBeenCalled();
  const leave = [feed.listen(() => {}), feed.listen(() => {})];
  await eventually("there is a report", () => feed.latest);
  vi.useFakeTimers();

  leave[0]();
  vi.advanceTimersByTime(60_000);
  expect(source.followers).toBe(1);
  leave[1]();
  vi.advanceTimersByTime(60_000);
  expect(source.followers).toBe(0);
  expect(open).toHaveBeenCalledOnce();
});

test.each([
  ["signedOut", new Refused("manager", "GET /", 401, "Unauthorized")],
  ["forbidden", new Refused("manager", "GET /", 403, "no")],
  ["notInstalled", new Refused("manager", "GET /", 404, "not found")],
  ["unreachable", new Refused("manager", "GET /", 503, "shutting down")],
  ["unreachable", new Unreachable("manager", "ECONNREFUSED")],
  ["failed", new Error("something else")],
])("tells the page of %s: %s", async (kind, error) => {
  const feed = new Feed(() => Promise.reject(error));
  await new Promise((resolve) => feed.listen(resolve));
  expect(feed.latest).toEqual({ kind: "trouble", trouble: { kind, message: error.message } });
  feed.stop();
});
