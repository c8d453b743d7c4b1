import { expect, test } from "vitest";
import { filtersIn, matching, sorted } from "../../lib/tools/dashboard/client/job-filters.ts";

const aJob = (name, rest) => ({ name, uid: name, namespace: "vision", kind: "Job", reason: "", ...rest });
const JOBS = [
  aJob("a", { state: "Pending", position: 10, clusterQueue: "small", reason: "It lacks 2 GPUs" }),
  aJob("b", { state: "Succeeded", cluster: "east", since: "2026-01-02T00:00:00Z" }),
  aJob("c", { state: "Pending", position: 9, namespace: "speech" }),
  aJob("d", { state: "Running", cluster: "west", since: "2026-01-01T00:00:00Z" }),
];

test.each([
  ["", "dcab"],
  ["sort=constructor", "dcab"],
  ["sort=-name", "dcba"],
  ["sort=position", "cabd"],
  ["sort=-position", "acbd"],
  ["sort=since", "bdca"],
  ["namespace=speech", "c"],
  ["queue=small", "a"],
  ["cluster=east", "b"],
  ["q=gpus+LACKS", "a"],
  ["q=vision/d", "d"],
  ["q=.*", ""],
])("?%s shows %j", (search, names) => {
  const filters = filtersIn(new URLSearchParams(search));
  expect(sorted(matching(JOBS, filters), filters.sort).map(({ name }) => name)).toEqual([...names]);
});
