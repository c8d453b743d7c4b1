import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { KubeClient } from "../../lib/clients/kube/client.ts";
import { transportFor } from "../../lib/clients/kube/transport.ts";
import { type Cluster, kubeconfigPath } from "../../lib/tools/sandbox/clusters/cluster.ts";
import { serveFleet } from "../../lib/tools/sandbox/fleet.ts";
import { existingClusters, newClusters } from "../../lib/tools/sandbox/fleet-clusters.ts";
import type { Host, Interceptors } from "../../lib/tools/sandbox/host/host.ts";
import { scheduledEvent } from "../../lib/tools/sandbox/host/messages.ts";
import { isLoopback } from "../../lib/tools/sandbox/loopback.ts";
import { eventually } from "../support/wait.ts";

const DEADLINE_MS = 120_000;
const QUIET_FOR_MS = 500;

export interface Options {
  readonly fleet?: string;
  readonly clusters?: string;
  readonly allowRemote?: boolean;
  readonly eventDelay: number;
  readonly jobs: number;
  readonly rate: number;
  readonly waiting: number;
  readonly scale: number;
  readonly stored: number;
  readonly unfinished: number;
  readonly kilobytes: number;
  readonly workers: number;
  readonly minutes: number;
  readonly command?: string;
  readonly details?: boolean;
}

/** The clusters under measurement, whatever controller serves them. */
export interface Subject {
  readonly manager: Cluster;
  readonly workers: readonly Cluster[];
  /** Aborted when the part is over. */
  readonly signal: AbortSignal;
  readonly host?: Host;
}

export interface OwnBerth extends Subject {
  readonly host: Host;
  /** The first payload that each function got since this was last cleared. */
  readonly payloads: Map<string, unknown>;
  /** Resolves once no function has run for a moment. */
  quiet(): Promise<void>;
  /** From now on, events are accepted and reach no function. */
  dropEvents(): void;
  /** While set, each environment ends after its invocation. */
  setCold(isCold: boolean): void;
}

function signalOf(cleanup: AsyncDisposableStack): AbortSignal {
  return cleanup.adopt(new AbortController(), (controller) => controller.abort()).signal;
}

/** Sends nothing. A run leaves thousands of objects behind, so a cluster elsewhere has to be asked for. */
export function openFleet(cleanup: AsyncDisposableStack, directory: string, allowRemote = false): Subject {
  const open = (name: string): Cluster => {
    const kubeconfig = kubeconfigPath(directory, name);
    const config = new KubeConfig();
    config.loadFromFile(kubeconfig);
    const server = config.getCurrentCluster()?.server ?? "";
    if (!allowRemote && !isLoopback(server)) {
      throw new Error(`${kubeconfig} names ${server}, which is not on this machine. To load it, pass --allow-remote.`);
    }
    const options = { fieldManager: "berth-bench", deadlineMs: DEADLINE_MS };
    return { name, server, kubeconfig, client: new KubeClient(name, transportFor(config), options) };
  };
  const names = readdirSync(directory).flatMap((file) => /^(worker-\d+)\.kubeconfig$/.exec(file)?.[1] ?? []);
  return { manager: open("manager"), workers: names.sort().map(open), signal: signalOf(cleanup) };
}

/** The default local host, on new control planes unless `options.clusters` names some. */
export async function startBerth(
  cleanup: AsyncDisposableStack,
  options: Options,
  { workers = 2, schedules = true } = {},
): Promise<OwnBerth> {
  const directory = resolve(options.clusters ?? mkdtempSync(join(tmpdir(), "berth-bench-")));
  if (!options.clusters) cleanup.defer(() => rmSync(directory, { recursive: true, force: true }));
  const payloads = new Map<string, unknown>();
  const state = { running: 0, endedAtMs: 0, dropsEvents: false, isCold: false };
  const intercept: Interceptors = {
    async deliver(_target, _event, proceed) {
      if (options.eventDelay) await sleep(options.eventDelay);
      if (state.dropsEvents) return;
      // An event that is backing off runs no function, and is work to come all the same.
      state.running++;
      await proceed();
      state.running--;
    },
    reuse: () => !state.isCold,
    async invoke(name, payload, proceed) {
      if (!payloads.has(name)) payloads.set(name, payload);
      state.running++;
      const outcome = await proceed();
      state.running--;
      state.endedAtMs = performance.now();
      return outcome;
    },
  };
  const clusters = ({ namespace }: { namespace: string }) =>
    options.clusters
      ? existingClusters(directory)
      : newClusters(cleanup, { directory, namespace, workers, nodes: false, onCrash: console.error });
  const { host } = await serveFleet(cleanup, { directory, params: {}, clusters, schedules, intercept });
  const isQuiet = () => !state.running && performance.now() - state.endedAtMs > QUIET_FOR_MS + options.eventDelay;
  return {
    ...openFleet(cleanup, directory),
    host,
    payloads,
    async quiet() {
      await sleep(QUIET_FOR_MS);
      await eventually("the functions come to rest", isQuiet, 600);
    },
    dropEvents() {
      state.dropsEvents = true;
    },
    setCold(isCold) {
      state.isCold = isCold;
    },
  };
}

/** With schedules off, this stands for one minute of them. */
export const tick = ({ host }: OwnBerth) =>
  Promise.all(
    ["sweep", "renew-leases", "collect-garbage", "record-runs"].map((name) => host.invoke(name, scheduledEvent())),
  );

export const openSubject = async (cleanup: AsyncDisposableStack, options: Options, workers = 2): Promise<Subject> =>
  options.fleet ? openFleet(cleanup, options.fleet, options.allowRemote) : startBerth(cleanup, options, { workers });
