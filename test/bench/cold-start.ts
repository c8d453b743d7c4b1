import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { readControl } from "../../lib/clients/manager/control.ts";
import { parseParameters } from "../../lib/model/api/parameters.ts";
import { cachedBundles } from "../../lib/tools/sandbox/host/bundles.ts";
import { scheduledEvent } from "../../lib/tools/sandbox/host/messages.ts";
import { variablesFor } from "../../lib/tools/sandbox/host/variables.ts";
import { readWiring } from "../../lib/tools/sandbox/host/wiring.ts";
import { PACKAGE_ROOT } from "../../lib/tools/sandbox/places.ts";
import { stackValues } from "../../lib/tools/stack/values.ts";
import { type Figure, figure, median } from "./figures.ts";
import { openJobQueue } from "./job-queue.ts";
import { type Options, startBerth } from "./subject.ts";

const SAMPLES = 5;
const WARM_CALLS = 1000;
/** Someone waits for these by choice: one runs in a deploy, and the other needs a person's request for a log. */
const LEFT_OUT = ["deploy-crds", "logs"];

async function probe(env: NodeJS.ProcessEnv, ...args: string[]) {
  const script = join(import.meta.dirname, "function-probe.mjs");
  const { stdout } = await promisify(execFile)(process.execPath, [script, ...args], { env });
  const report = JSON.parse(stdout.trim().split("\n").at(-1));
  if ((report.status ?? 200) !== 200) throw new Error(`${args[0]} answered ${report.status}.`);
  return report;
}

const sampleEvent = (name: string) => JSON.parse(readFileSync(join(PACKAGE_ROOT, "events", `${name}.json`), "utf8"));

/** Each function answers, in a new process and against real clusters, what it was sent during one job's start. */
export async function coldStart(cleanup: AsyncDisposableStack, options: Options): Promise<Figure[]> {
  const berth = await startBerth(cleanup, options, { workers: 1, schedules: false });
  const { manager, host, payloads } = berth;
  const queue = await openJobQueue(berth, 1);
  await berth.quiet();
  payloads.clear();
  await queue.timeToStartMs("sample");
  await berth.quiet();
  berth.dropEvents();
  for (const name of ["sweep", "renew-leases", "collect-garbage"]) payloads.set(name, scheduledEvent());
  // As the sweep sends it, so that it does not stay for more.
  payloads.set("admit", { ...sampleEvent("admit"), detail: { patient: true } });

  const bundles = await cachedBundles(cleanup, PACKAGE_ROOT);
  const control = await readControl({ manager: manager.client, parameters: parseParameters({}) });
  const deployment = { ...host.addresses, stack: control.data.stack, compileCache: "" };
  const source = readFileSync(join(PACKAGE_ROOT, "serverless.yml"), "utf8");
  const functions = readWiring(source, stackValues({ manager: `file:${manager.kubeconfig}` }));

  const bareMs: number[] = [];
  const cold = new Map<string, number>();
  const warm: Figure[] = [];
  for (const wiring of functions.filter(({ name }) => !LEFT_OUT.includes(name))) {
    const { name, routeKeys } = wiring;
    // Lambda keeps no compiled code from one environment for the next.
    const env = { ...variablesFor(wiring, deployment), NODE_COMPILE_CACHE: undefined };
    // With its time, a repeated event would look late and be reported.
    const payload = { ...(payloads.get(name) ?? sampleEvent(name)), time: undefined };
    const args = [join(bundles.functions, name, "index.mjs"), JSON.stringify(payload)];
    const samplesMs: number[] = [];
    for (let sample = 0; sample < SAMPLES; sample++) {
      bareMs.push((await probe(env)).coldMs);
      samplesMs.push((await probe(env, ...args, "0")).coldMs);
    }
    cold.set(name, median(samplesMs));
    if (routeKeys.length)
      warm.push(figure(`${name}, warm`, (await probe(env, ...args, `${WARM_CALLS}`)).warmMs, "ms CPU"));
  }
  const ratios = [...cold].map(([name, ms]) => figure(name, ms / median(bareMs), `times bare (${Math.round(ms)} ms)`));
  return [figure("bare node", median(bareMs), "ms CPU"), ...ratios, ...warm];
}
