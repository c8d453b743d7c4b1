import { expect, test, vi } from "vitest";
import { Cache } from "../../lib/clients/cache.ts";

const counting = () => {
  let loads = 0;
  return async () => ++loads;
};

test("callers that ask together share one load", async () => {
  const [cache, load] = [new Cache(), counting()];
  expect(await Promise.all([1, 2, 3].map(() => cache.get("key", 60_000, load)))).toEqual([1, 1, 1]);
});

test("a value that is not to be remembered is not shared either", async () => {
  const [cache, load] = [new Cache(), counting()];
  expect(await Promise.all([1, 2, 3].map(() => cache.get("key", 0, load)))).toEqual([1, 2, 3]);
});

test("a caller that has the key forgotten does not get the load that was under way", async () => {
  const [cache, load] = [new Cache(), counting()];
  const earlier = cache.get("key", 60_000, load);
  cache.forget("key");
  expect(await Promise.all([earlier, cache.get("key", 60_000, load)])).toEqual([1, 2]);
});

test("a failure reaches those that waited for it, and no later caller", async () => {
  const cache = new Cache();
  const load = vi.fn().mockRejectedValueOnce(new Error("down")).mockResolvedValue("up");
  const together = await Promise.allSettled([1, 2].map(() => cache.get("key", 60_000, load)));
  expect(together.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  expect(await cache.get("key", 60_000, load)).toBe("up");
});
