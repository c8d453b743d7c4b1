import * as fc from "fast-check";
import { expect, test } from "vitest";
import { OPTION } from "../../lib/model/api/names.ts";
import { toAmount } from "../../lib/model/api/quantity.ts";
import { decide } from "../../lib/scheduling/engine/decide.ts";
import { aCohort, aJob, aQueue, aSnapshot, asHolder, onClusters, onManager, settleEach } from "./builders.ts";

const RUNS = { seed: 7, numRuns: 120 };
const PAIRS = ["east", "west"].flatMap((flavor) => ["cpu", "gpu"].map((resource) => ({ flavor, resource })));
const POOLS = { x: 9, y: 6 };

const upTo = (max) => fc.nat({ max });
const sometimes = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, arbitrary);
const plain = (fields) => fc.record(fields, { noNullPrototype: true });
const quota = plain({ nominal: upTo(4), borrow: sometimes(upTo(5)), lend: sometimes(upTo(3)) });
const resources = plain({ cpu: quota, gpu: quota });
const flavors = fc.oneof(plain({ east: resources }), plain({ east: resources, west: resources }));
const search = fc.constantFrom("MayStopSearch", "TryNextFlavor");

const queue = plain({
  flavors,
  cohort: fc.constantFrom("root", "left", "right", "deep"),
  weight: upTo(3),
  strict: sometimes(fc.constant(true)),
  within: fc.constantFrom("Never", "LowerPriority", "LowerOrNewerEqualPriority"),
  reclaim: fc.constantFrom("Never", "LowerPriority", "Any", "Any"),
  borrow: sometimes(fc.constant({ policy: "LowerPriority" })),
  annotations: sometimes(fc.constantFrom({ [OPTION.queuePriority]: "1" }, { [OPTION.reclaimable]: "false" })),
  flavorFungibility: plain({ whenCanBorrow: search, whenCanPreempt: search }),
});
const job = plain({
  queue: upTo(2),
  priority: upTo(4),
  requests: plain({ cpu: fc.integer({ min: 1, max: 3 }), gpu: upTo(2) }),
  count: fc.integer({ min: 1, max: 3 }),
  minCount: sometimes(fc.constant(1)),
});
const scenarios = plain({
  fair: fc.boolean(),
  clustered: sometimes(fc.constant(true)),
  stopAt: fc.option(upTo(5)),
  cohorts: fc.array(plain({ flavors: sometimes(flavors) }), { minLength: 4, maxLength: 4 }),
  queues: fc.array(queue, { minLength: 3, maxLength: 3 }),
  jobs: fc.array(job, { minLength: 8, maxLength: 12 }),
});

function play({ fair, clustered, stopAt, cohorts, queues, jobs }, inspect) {
  const places = [["root"], ["left", "root"], ["right", "root"], ["deep", "left"]];
  const start = aSnapshot({
    fair,
    cohorts: places.map(([name, parent], at) => aCohort(name, { parent, ...cohorts[at] })),
    queues: queues.map((each, at) => aQueue(`q${at}`, each)),
  });
  const arrivals = jobs.map(({ queue, ...rest }, at) => aJob(`job${at}`, `q${queue}`, { at, ...rest }));
  const placer = clustered ? onClusters(POOLS) : onManager;
  const stop = stopAt === null ? undefined : (leaving) => [leaving[stopAt % leaving.length]];
  return { placer, ...settleEach(start, arrivals, { placer, stop, inspect }) };
}

/** Works from the leaves up, and shares no code with the engine. */
function audit({ cohorts, queues }, holders) {
  const exceeded = [];
  const borrowing = new Set();
  for (const { flavor, resource } of PAIRS) {
    const visit = ({ metadata: { name }, spec }) => {
      const listed = spec.resourceGroups?.[0].flavors.find((each) => each.name === flavor);
      const stated = listed?.resources.find((each) => each.name === resource) ?? {};
      const figure = (value, otherwise) => (value === undefined ? otherwise : Number(toAmount(resource, value)));
      const children = [...cohorts, ...queues].filter(({ spec }) => (spec.parentName ?? spec.cohortName) === name);
      const own = holders.filter(({ queue }) => queue === name).flatMap(({ usage }) => usage);
      let has = figure(stated.nominalQuota, 0);
      let uses = 0;
      for (const each of own) if (each.flavor === flavor && each.resource === resource) uses += Number(each.amount);
      for (const { lends, draws } of children.map(visit)) [has, uses] = [has + lends, uses + draws];
      if (uses > has + (name === "root" ? 0 : figure(stated.borrowingLimit, Infinity))) exceeded.push(name);
      if (uses > has) borrowing.add(name);
      const lends = Math.min(has, figure(stated.lendingLimit, has));
      return { lends, draws: Math.max(0, uses - (has - lends)) };
    };
    visit(cohorts[0]);
  }
  return { exceeded, borrowing };
}

const reservedBy = (decisions) =>
  decisions.flatMap(({ kind, candidate, assignment, clusters }) =>
    kind === "reserve" ? asHolder(candidate, assignment, { cluster: clusters[0] }) : [],
  );

test("no pass exceeds a limit at any level or a cluster's room, and each candidate gets one decision", async () => {
  const inspect = (snapshot, decisions) => {
    const holders = [...snapshot.holders, ...reservedBy(decisions)];
    expect(audit(snapshot, holders).exceeded).toEqual([]);
    for (const [name, cpus] of Object.entries(POOLS)) {
      const there = holders.filter(({ cluster }) => cluster === name);
      expect(there.reduce((sum, { assignment }) => sum + assignment[0].usage.cpu, 0n) <= cpus * 1000).toBe(true);
    }
    expect(decisions.map(({ candidate }) => candidate.uid).sort()).toEqual(
      snapshot.candidates.map(({ uid }) => uid).sort(),
    );
  };
  await fc.assert(
    fc.property(scenarios, (scenario) => void play(scenario, inspect)),
    RUNS,
  );
});

test("each victim is needed: were it to stay, the preemptor would not fit, or would borrow", async () => {
  let checked = 0;
  const inspect = (snapshot, decisions) => {
    const staying = [...snapshot.holders, ...reservedBy(decisions)];
    for (const { candidate, victims = [] } of decisions) {
      const [{ count, charged }] = candidate.podSets;
      const usage = Object.entries(charged).map(([resource, each]) => ({
        flavor: "east",
        resource,
        amount: each * BigInt(count),
      }));
      const without = (gone) => {
        const rest = staying.filter((each) => !gone.some(({ holder }) => holder === each));
        return audit(snapshot, [...rest, { queue: candidate.queue, usage }]);
      };
      for (const victim of victims.filter(({ holder }) => !holder.evicted)) {
        const { exceeded, borrowing } = without(victims.filter((other) => other !== victim));
        const onlyByBorrowing = borrowing.has(candidate.queue) && !without(victims).borrowing.has(candidate.queue);
        expect(exceeded.length > 0 || onlyByBorrowing).toBe(true);
        checked++;
      }
    }
  };
  // With one flavor and a fixed count, what the preemptor will take is known.
  const fixed = scenarios.map((scenario) => ({
    ...scenario,
    clustered: false,
    queues: scenario.queues.map((each) => ({ ...each, flavors: { east: each.flavors.east } })),
    jobs: scenario.jobs.map((each) => ({ ...each, minCount: undefined })),
  }));
  await fc.assert(
    fc.property(fixed, (scenario) => void play(scenario, inspect)),
    RUNS,
  );
  expect(checked).toBeGreaterThan(40);
});

test("evictions end, and a settled state stays settled whatever the order of the snapshot's lists", async () => {
  const verdicts = (decisions) =>
    Object.fromEntries(decisions.map(({ candidate, kind, cause }) => [candidate.uid, [kind, cause]]));
  const property = fc.property(scenarios, (scenario) => {
    const { snapshot, decisions, placer } = play(scenario);
    const lists = ["cohorts", "queues", "candidates", "holders"].map((list) => [list, snapshot[list].toReversed()]);
    const reordered = { ...snapshot, ...Object.fromEntries(lists) };
    expect(decisions.filter(({ kind }) => kind !== "wait")).toEqual([]);
    expect(verdicts(decide(reordered, placer(reordered)))).toEqual(verdicts(decisions));
  });
  await fc.assert(property, { ...RUNS, seed: 8 });
});
