// The faults that take a while and concern a whole cluster. A storm has one at a time.
import { setTimeout as sleep } from "node:timers/promises";
import { namespaces } from "../../lib/model/api/core.ts";
import { OPTION } from "../../lib/model/api/names.ts";
import { aJob, jobs } from "../support/objects.ts";
import { insist } from "./kubelet.ts";

/** In turn: above the time that Berth gives an ordinary request, and above the time that it gives a survey. */
const SLOW_LISTS_MS = [8000, 40_000];
const SURVEYS = ["/api/v1/pods", "/api/v1/nodes"];
/** The bystanders' queue gives up on a worker at the second failed contact. */
export const BYSTANDERS_QUEUE = { [OPTION.workerLostTimeout]: "1s" };
const PAST_THE_TIMEOUT_MS = 2500;

const victimOf = ({ fleet, dice }) => fleet.workers[dice.between("victim", 0, 1)];
const lasting = ({ dice, longestStallMs }) => sleep(dice.between("outage", longestStallMs / 2, longestStallMs));

const outage = (kind) => async (scene) => {
  const proxy = scene.fleet.proxies[victimOf(scene).name];
  proxy[kind]();
  await lasting(scene);
  proxy.restore();
};

/**
 * Calls `act` while a job that never ends runs on a healthy worker. No other fault meets the function that judges
 * workers meanwhile, since it would be right to give up on one that it could not reach.
 */
async function besideBystander(scene, act) {
  const { fleet, injector, bystanders, signal, until } = scene;
  const { namespace, observer, names } = bystanders;
  const worker = victimOf(scene);
  const name = `bystander-${names.size}`;
  const job = aJob(namespace, name, { queue: namespace, annotations: { [OPTION.clusters]: worker.name } });
  names.add(name);
  injector.spared.add("reconcile-cluster");
  await insist(signal, () => fleet.manager.client.create(jobs, job));
  const leave = async () => {
    await insist(signal, () => fleet.manager.client.delete(jobs, job.metadata));
    await until(() => observer.hasEnded(name));
  };
  if (await until(() => observer.hasPods(name))) await act(worker, leave);
  await leave();
  injector.spared.delete("reconcile-cluster");
}

/** Gives `fateOf` each request to a worker, for long enough that Berth looks at it on both sides of the timeout. */
const strain = (fateOf) => (scene, round) =>
  besideBystander(scene, async ({ name }) => {
    const { fleet, injector } = scene;
    const look = () => fleet.handle("reconcile-cluster", { type: "ClusterChanged", name }).catch(() => undefined);
    injector.overrule = (call) => (call.url.origin === fleet.proxies[name].server ? fateOf(call, round) : undefined);
    const looks = look().then(() => sleep(PAST_THE_TIMEOUT_MS).then(look));
    await Promise.all([looks, lasting(scene)]);
    injector.overrule = undefined;
  });

const deleteNamespace = (scene) =>
  besideBystander(scene, async ({ client }, leave) => {
    const { bystanders, signal, until } = scene;
    const metadata = { name: bystanders.namespace };
    await insist(signal, () => client.delete(namespaces, metadata));
    // One that stays is counted at the end.
    if (!(await until(async () => !(await client.get(namespaces, metadata))))) return;
    await leave();
    await insist(signal, () => client.create(namespaces, { metadata }));
  });

export const INCIDENTS = {
  cut: outage("cut"),
  hang: outage("hang"),
  restart: ({ fleet }, round) => [fleet.manager, ...fleet.workers][round].restartApiServer(),
  upgrade: ({ upgrade }) => upgrade(),
  "slow-worker": strain(({ url }, round) =>
    SURVEYS.includes(url.pathname) ? { kind: "slow", afterMs: SLOW_LISTS_MS[round % 2] } : undefined,
  ),
  "rate-limit": strain(() => ({ kind: "refuse", status: 429, retryAfterSeconds: 2 })),
  "delete-namespace": deleteNamespace,
};
