/** `npm run chaos`. Exits with 1 if an invariant was broken, and with 2 if the run could not be made. */
import { Command, InvalidArgumentError, Option } from "commander";
import { SAFEGUARDS, takeOut } from "./safeguards.ts";
import { countOf, FAULTS, NEED_SCHEDULES, runStorm } from "./storm.ts";
import { startTappedFleet } from "./tapped-fleet.ts";

const REPORT_EVERY_MS = 15_000;
const BACKOFF_SCALE = 0.2;

function wholeNumber(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a positive whole number.");
  return Number(text);
}

function faultList(text) {
  const faults = text === "none" ? [] : text.split(",");
  if (faults.some((each) => !FAULTS.includes(each))) throw new InvalidArgumentError(`Choose from ${FAULTS}, or none.`);
  return faults;
}

const options = new Command("npm run chaos --")
  .description("Run jobs through real control planes under seeded faults, and check Berth's invariants.")
  .option("--seed <number>", "seeds the jobs and the faults", wholeNumber, 1)
  .option("--jobs <number>", "how many jobs to submit", wholeNumber, 2000)
  .option("--faults <list>", `none, or some of ${FAULTS.join(", ")} (default: all)`, faultList)
  .option("--no-hooks", "drop every event from a change hook")
  .option("--no-schedules", `run no schedule, and by default none of ${NEED_SCHEDULES.join(", ")}`)
  .option("--no-gangs", "give the workers no racks, and so no node to fail")
  .option("--no-in-place", "make no pods or jobs on the workers")
  .option("--cold-starts", "start every invocation cold")
  .option("--event-delay <ms>", "the mean delay of the fault event-delay", wholeNumber, 130)
  .addOption(
    new Option("--without <safeguard>", "take this out of the functions, to see the run fail").choices(
      Object.keys(SAFEGUARDS),
    ),
  )
  .option("--patience <seconds>", "how long to wait while nothing ends", wholeNumber, 150)
  .option("--dir <path>", "keep the clusters' state and the functions' logs here")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();
const faults = options.faults ?? FAULTS.filter((fault) => options.schedules || !NEED_SCHEDULES.includes(fault));

const cleanup = new AsyncDisposableStack();
const leave = (code) => cleanup.disposeAsync().finally(() => process.exit(code));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => leave(2));

const say = (message) => console.error(`${new Date().toISOString().slice(11, 19)} ${message}`);
const reported = new Set();
let reportedMs = 0;
function onProgress(ended, violations) {
  for (const violation of Object.values(violations).flat()) {
    if (!reported.has(violation)) say(`Violation: ${violation}`);
    reported.add(violation);
  }
  if (Date.now() - reportedMs < REPORT_EVERY_MS) return;
  reportedMs = Date.now();
  say(`${ended} of ${options.jobs} jobs ended, ${countOf(violations)} violations`);
}

try {
  const released = faults.includes("upgrade");
  const eventDelayMs = faults.includes("event-delay") ? options.eventDelay : 0;
  // An event that is dropped for its age is lost, which only a schedule makes up for.
  const backoffScale = options.schedules ? BACKOFF_SCALE : 1;
  say(`Starting the clusters, with ${released ? "the released commit" : "this checkout"}`);
  const request = {
    directory: options.dir,
    backoffScale,
    released,
    eventDelayMs,
    oldWorker: faults.includes("old-worker"),
  };
  const fleet = await startTappedFleet(cleanup, request);
  const { upgrade } = fleet;
  const weaken = () => options.without && takeOut(fleet.tap, options.without);
  if (released) fleet.upgrade = () => upgrade().then(weaken);
  else await weaken();
  const onIncident = (kind) => say(`Incident: ${kind}`);
  const { violations, figures, injected } = await runStorm(fleet, {
    ...options,
    faults,
    patienceMs: options.patience * 1000,
    onProgress,
    onIncident,
  });
  const total = (counter) => Object.values(fleet.host?.usage() ?? {}).reduce((sum, each) => sum + each[counter], 0);
  const events = { eventDelayMs, throttles: total("throttles"), eventsExpired: total("eventsExpired") };
  console.log("Run", { seed: options.seed, ...figures, ...events });
  const counted = faults.filter((fault) => fault !== "event-delay");
  console.log("Faults injected", { ...Object.fromEntries(counted.map((fault) => [fault, 0])), ...injected });
  for (const [kind, found] of Object.entries(violations))
    console.log(`${kind}: ${found.length}`, ...found.slice(0, 10));
  await leave(countOf(violations) ? 1 : 0);
} catch (error) {
  console.error(error);
  await leave(2);
}
