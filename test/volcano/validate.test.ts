import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { validateQueue } from "../../lib/controllers/validate/volcano-queue.ts";
import { type Queue, volcanoQueues } from "../../lib/model/api/volcano.ts";
import { aQueue, cpu } from "./builders.ts";

const about = { uid: "1", kind: volcanoQueues, resource: { ...volcanoQueues, resource: "queues" } };

/** An update if a Queue of that name is stored, else a create. */
function write(object: Queue, stored: Queue[] = []) {
  const oldObject = stored.find(({ metadata }) => metadata.name === object.metadata.name);
  return validateQueue({ ...about, operation: oldObject ? "UPDATE" : "CREATE", object, oldObject }, stored);
}

const q = (spec: object) => aQueue("q", spec);
const guaranteed = (amount: number) => ({ deserved: cpu(amount), guarantee: { resource: cpu(amount) } });
const placed = (name: string, path: string, weights: string) =>
  aQueue(name, {}, { annotations: { "volcano.sh/hierarchy": path, "volcano.sh/hierarchy-weights": weights } });
const chain = (length: number) =>
  Array.from({ length }, (_, at) => aQueue(`l${at + 1}`, at ? { parent: `l${at}` } : {}));
const busy = aQueue("p", {}, { status: { running: 2 } });

test.each<[says: string, queue: Queue, stored?: Queue[]]>([
  ["must not be negative", q({ capability: cpu("-1") })],
  ["is not a quantity", q({ deserved: cpu("lots") })],
  ["is not a resource name", q({ capability: { "a b": 1 } })],
  ["must be a whole number", q({ capability: { "nvidia.com/gpu": "500m" } })],
  ["guarantee of 2 cpu is above the 0 deserved", q({ guarantee: { resource: cpu(2) } })],
  ["guarantee of 2 cpu is above the 1 deserved", q({ ...guaranteed(2), deserved: cpu(1) })],
  ["deserved 1001m cpu is above its capability of 1", q({ deserved: cpu("1001m"), capability: cpu(1) })],
  ["has 2 parts and volcano.sh/hierarchy-weights 1", placed("q", "root/a", "1")],
  ['"0" in volcano.sh/hierarchy-weights', placed("q", "root/a", "1/0")],
  ['"x" in volcano.sh/hierarchy-weights', placed("q", "root/a", "1/x")],
  ["above root/a/b, which Queue o has", placed("q", "root/a", "1/1"), [placed("o", "root/a/b", "1/1/1")]],
  ["its own parent", q({ parent: "q" })],
  ["Queue p, the parent of q, does not exist", q({ parent: "p" })],
  ["cycle: l1 -> l3 -> l2 -> l1", aQueue("l1", { parent: "l3" }), chain(3)],
  ["6 levels", q({ parent: "l5" }), chain(5)],
  ["6 levels", aQueue("l1", { parent: "q" }), [q({}), ...chain(5)]],
  ["first child of p, in which 2", q({ parent: "p" }), [busy]],
  [
    "capability of q, 5 cpu, is above the 4 of its ancestor top",
    q({ parent: "p", capability: cpu(5) }),
    [aQueue("top", { capability: cpu(4) }), aQueue("p", { parent: "top" })],
  ],
  [
    "capability of c, 3 cpu, is above the 2 of its ancestor q",
    q({ capability: cpu(2) }),
    [q({}), aQueue("c", { parent: "q", capability: cpu(3) })],
  ],
  [
    "children of p add up to 5 cpu in spec.guarantee, above its own 4",
    q({ parent: "p", ...guaranteed(2) }),
    [aQueue("p", { ...guaranteed(4), deserved: cpu(9) }), aQueue("s", { parent: "p", ...guaranteed(3) })],
  ],
  [
    "children of q add up to 3 cpu in spec.deserved, above its own 2",
    q({ deserved: cpu(2) }),
    [q({ deserved: cpu(3) }), aQueue("c", { parent: "q", deserved: cpu(3) })],
  ],
  ["never closes", aQueue("root", { state: "Closed" })],
  ["no parent", aQueue("root", { parent: "q" }), [q({})]],
  ["no deserved or guarantee", aQueue("root", { deserved: cpu(1) }), [aQueue("root")]],
])("refuses, saying %s", (says, queue, stored) => {
  expect(write(queue, stored)).toEqual({ allowed: false, message: expect.stringContaining(says) });
});

test.each<[title: string, queue: Queue, stored?: Queue[]]>([
  ["a bare Queue", q({})],
  ["a child of root before root exists", q({ parent: "root" })],
  ["equal figures in other spellings", q({ ...guaranteed(1), capability: cpu("1000m") })],
  ["a cpu capability of 0, which is no limit", q({ deserved: cpu(4), capability: cpu(0) })],
  ["five levels", q({ parent: "l4" }), chain(4)],
  ["a second child beside running jobs", q({ parent: "p" }), [busy, aQueue("s", { parent: "p" })]],
  ["more than the pool, which may grow", q(guaranteed(9)), [aQueue("root", { capability: cpu(4) })]],
  ["a stated pool", aQueue("root", { capability: cpu(4) }), [aQueue("root"), q({ capability: cpu(9) })]],
  [
    "an edit while Closing",
    aQueue("q", { state: "Closed", capability: cpu(2) }, { status: { state: "Closing" } }),
    [aQueue("q", { state: "Closed" }, { status: { state: "Closing" } })],
  ],
  ["closing a Queue whose parent is gone", q({ parent: "p", state: "Closed" }), [q({ parent: "p" })]],
])("allows %s", (_, queue, stored) => {
  expect(write(queue, stored)).toEqual({ allowed: true, warnings: [] });
});

test.each<[says: string, queue: Queue, stored?: Queue[]]>([
  ["spec.type", q({ type: "kube" })],
  ["spec.extendClusters", q({ extendClusters: [{ name: "east" }] })],
  ["spec.affinity", q({ affinity: {} })],
  ["volcano.sh/hierarchy", placed("q", "root/a", "1/1"), [placed("o", "root/ab", "1/1")]],
  ["stays closed while p is", q({ parent: "p", state: "Open" }), [aQueue("p", { state: "Closed" })]],
])("warns of %s", (says, queue, stored) => {
  expect(write(queue, stored)).toEqual({ allowed: true, warnings: [expect.stringContaining(says)] });
});

test.each([
  { name: "root", answer: { message: expect.stringContaining("built in") } },
  { name: "default", answer: { message: expect.stringContaining("built in") } },
  { name: "l1", answer: { message: expect.stringContaining("has children (l2)") } },
  { name: "l2", answer: { allowed: true } },
  { name: "p", answer: { allowed: true } },
])("judges the deletion of $name, by name or in a collection", ({ name, answer }) => {
  for (const request of [{ name }, { oldObject: aQueue(name) }]) {
    expect(validateQueue({ ...about, operation: "DELETE", ...request }, [...chain(2), busy])).toMatchObject(answer);
  }
});

test("the example's Queues are accepted in the order of their file", () => {
  const file = readFileSync(new URL("../../examples/volcano/queues.yaml", import.meta.url), "utf8");
  const queues = loadAll(file).map((document) => volcanoQueues.schema.parse(document));
  const answers = queues.map((queue, at) => write(queue, queues.slice(0, at)));
  expect(answers).toEqual(Array(4).fill({ allowed: true, warnings: [] }));
});
