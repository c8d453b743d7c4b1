import { transform } from "esbuild";
import { expect, test } from "vitest";
import { SAFEGUARDS, sourcesWithout } from "./safeguards.ts";

test.each(Object.keys(SAFEGUARDS))("%s can still be taken out of the source", async (safeguard) => {
  const sources = [...sourcesWithout(safeguard).values()];
  expect(sources).not.toEqual([]);
  for (const source of sources) await transform(source, { loader: "ts" });
});
