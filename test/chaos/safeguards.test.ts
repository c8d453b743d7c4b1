import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { locate, SAFEGUARDS } from "./safeguards.ts";

test.each(Object.keys(SAFEGUARDS))("%s can still be taken out of the source", (safeguard) => {
  const { path, contents } = locate(safeguard);
  expect(contents).not.toBe(readFileSync(path, "utf8"));
});
