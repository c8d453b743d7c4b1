import { setMaxListeners } from "node:events";
import { appendFileSync, closeSync, mkdirSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type BerthEvent, EVENT_SOURCE } from "../../../model/api/events.ts";
import { stackValues } from "../../stack/values.ts";
import { loopbackCertificate } from "../certificate.ts";
import { PACKAGE_ROOT } from "../places.ts";
import { startAwsEndpoint } from "./aws-endpoint.ts";
import { cachedBundles } from "./bundles.ts";
import { EventQueue, type QueueTiming } from "./event-queue.ts";
import { type Route, startGateway } from "./gateway.ts";
import type { Outcome } from "./messages.ts";
import { type BusEvent, busEvent, scheduledEvent, targetsOf } from "./messages.ts";
import { Pool } from "./pool.ts";
import { startTable } from "./table.ts";
import type { Usage } from "./usage.ts";
import { variablesFor } from "./variables.ts";
import { readWiring, type Wiring } from "./wiring.ts";

const MAX_TIMER_MS = 2 ** 31 - 1;
/** Stands in for the failure destination. */
const FAILED_EVENTS = "failed-events.jsonl";

/** Every event and every invocation passes through these. Each may call `proceed` late, twice or never. */
export interface Interceptors {
  deliver?(target: string, event: BusEvent, proceed: () => Promise<void>): Promise<void>;
  invoke?(name: string, payload: unknown, proceed: () => Promise<Outcome>): Promise<Outcome>;
  /** False fails this entry of a PutEvents call. */
  put?(caller: string, event: BusEvent, proceed: () => void): boolean;
  /** True fails this request to the history table. */
  failsTable?(caller: string): boolean;
  /** True throttles this attempt at an event, as if the function were at its concurrency cap. */
  throttle?(name: string): boolean;
  /** False ends an environment after its invocation, so that the next one starts cold. */
  reuse?(name: string): boolean;
  /** The URL of a module that each environment loads before its function. */
  readonly preload?: string;
}

export interface HostOptions extends QueueTiming {
  /** Holds `serverless.yml` and `functions/`. */
  readonly root?: string;
  readonly logDirectory: string;
  /** Holds the history table's data. */
  readonly tableDirectory?: string | undefined;
  /** The deployment's parameters, as each function is to see them. */
  parametersFor(name: string): Readonly<Record<string, string>>;
  /** Awaited last, so that bundling can overlap with whatever it takes to know it. */
  readonly stack: Promise<string>;
  /** The mean time that an event spends on the bus. Each takes from none to twice that, so they overtake each other. */
  readonly eventDelayMs?: number | undefined;
  readonly intercept?: Interceptors | undefined;
  /** EC2's answer to DescribeInstanceTypes. Without one, that call fails. */
  readonly instanceTypesXml?: string | undefined;
}

/** Stands in for Lambda, API Gateway and EventBridge. */
export class Host {
  readonly #options: HostOptions;
  readonly #pools = new Map<string, Pool>();
  readonly #queues = new Map<string, EventQueue>();
  readonly #functions: Wiring[] = [];
  readonly #stopping = new AbortController();
  #addresses = { apiUrl: "", apiCertificate: "", awsEndpoint: "" };

  private constructor(options: HostOptions) {
    this.#options = options;
    setMaxListeners(0, this.#stopping.signal);
  }

  /** Serves until `cleanup` is disposed of. Schedules wait for `startSchedules`. */
  static async start(cleanup: AsyncDisposableStack, options: HostOptions): Promise<Host> {
    const host = new Host(options);
    await host.#start(cleanup);
    return host;
  }

  get addresses() {
    return this.#addresses;
  }

  /** Starts one environment of each function that has none, and throws if one cannot load. */
  async warmUp(): Promise<void> {
    const cold = [...this.#pools.values()].filter((pool) => pool.isEmpty);
    await Promise.all(cold.map(async (pool) => this.#valueOf(pool.wiring.name, await pool.addEnvironment())));
  }

  /** Gives what the function returned, or throws what went wrong. */
  async invoke(name: string, payload: unknown): Promise<unknown> {
    return this.#valueOf(name, await this.#invoke(name, payload));
  }

  /** Resolves when each target has had its first attempt, whatever came of it. */
  publish({ type, ...detail }: BerthEvent): Promise<void> {
    return this.#route(busEvent(EVENT_SOURCE, type, detail));
  }

  /** Fires each schedule now, and from then on at its rate. */
  startSchedules(): void {
    const fire = async (target: Wiring, everyMs: number) => {
      for (const { signal } = this.#stopping; !signal.aborted; ) {
        void this.#deliver(target, scheduledEvent());
        await sleep(Math.min(everyMs, MAX_TIMER_MS), undefined, { signal }).catch(() => undefined);
      }
    };
    for (const target of this.#functions) for (const everyMs of target.schedulesMs) void fire(target, everyMs);
  }

  usage(): Record<string, Usage> {
    return Object.fromEntries([...this.#pools].map(([name, { usage }]) => [name, { ...usage }]));
  }

  async #start(cleanup: AsyncDisposableStack): Promise<void> {
    const { root = PACKAGE_ROOT, logDirectory, parametersFor, intercept } = this.#options;
    const [bundles, certificate, stack] = await Promise.all([
      cachedBundles(cleanup, root),
      loopbackCertificate("berth-host"),
      this.#options.stack,
    ]);
    const source = readFileSync(join(root, "serverless.yml"), "utf8");
    for (const name of readdirSync(bundles.functions)) {
      this.#functions.push(
        ...readWiring(source, stackValues(parametersFor(name))).filter((each) => each.name === name),
      );
    }
    // Started at its first use, so that a sandbox in which no job ends does not load it.
    const ofTable = cleanup.use(new AsyncDisposableStack());
    let table: Promise<RequestListener> | undefined;
    this.#addresses = {
      apiCertificate: certificate.cert,
      apiUrl: await startGateway(cleanup, certificate, this.#routes()),
      awsEndpoint: await startAwsEndpoint(cleanup, {
        put: (caller, event) => {
          this.#count(caller, "eventsPublished");
          const proceed = () => void this.#route(event);
          if (intercept?.put) return intercept.put(caller, event, proceed);
          proceed();
          return true;
        },
        invoke: (name, payload) => this.#invoke(name, payload),
        usage: () => this.usage(),
        table: async (caller) => {
          table ??= startTable(ofTable, this.#options.tableDirectory ?? join(logDirectory, "history"));
          return intercept?.failsTable?.(caller) ? undefined : table;
        },
        instanceTypesXml: this.#options.instanceTypesXml,
      }),
    };
    mkdirSync(logDirectory, { recursive: true });
    const preload = intercept?.preload ? ["--import", intercept.preload] : [];
    for (const wiring of this.#functions) {
      const entry = join(bundles.functions, wiring.name, "index.mjs");
      const launch = {
        nodeArguments: [`--max-old-space-size=${wiring.memoryMb}`, ...preload, bundles.runtimeClient, entry],
        variables: variablesFor(wiring, { ...this.#addresses, stack, compileCache: bundles.compileCache }),
        logFile: cleanup.adopt(openSync(this.#logOf(wiring.name), "a"), closeSync),
      };
      const pool = new Pool(wiring, launch, () => intercept?.reuse?.(wiring.name) ?? true);
      this.#pools.set(wiring.name, pool);
      this.#queues.set(wiring.name, this.#queueFor(pool));
    }
    cleanup.defer(async () => {
      this.#stopping.abort();
      await Promise.all([...this.#pools.values()].map((pool) => pool.stop()));
      writeFileSync(join(logDirectory, "usage.json"), JSON.stringify(this.usage(), null, 2));
    });
  }

  #queueFor(pool: Pool): EventQueue {
    const { intercept, logDirectory, retryDelaysMs, backoffScale } = this.#options;
    const { name } = pool.wiring;
    return new EventQueue(pool.wiring, {
      retryDelaysMs,
      backoffScale,
      stop: this.#stopping.signal,
      usage: pool.usage,
      isThrottled: () => pool.isAtCap || (intercept?.throttle?.(name) ?? false),
      invoke: (event) => this.#invoke(name, event),
      onFailure(event, condition) {
        appendFileSync(join(logDirectory, FAILED_EVENTS), `${JSON.stringify({ function: name, condition, event })}\n`);
      },
    });
  }

  #routes(): Route[] {
    return this.#functions.flatMap(({ name, routeKeys }) => {
      const invoke = (event: unknown) => {
        this.#count(name, "httpRequests");
        return this.#invoke(name, event);
      };
      return routeKeys.map((routeKey) => ({ routeKey, invoke }));
    });
  }

  async #route(event: BusEvent): Promise<void> {
    const delayMs = () => 2 * Math.random() * (this.#options.eventDelayMs ?? 0);
    await Promise.all(targetsOf(this.#functions, event).map((target) => this.#deliver(target, event, delayMs())));
  }

  #deliver({ name }: Wiring, event: BusEvent, delayMs = 0): Promise<void> {
    const { intercept } = this.#options;
    const { signal } = this.#stopping;
    const proceed = async () => {
      if (delayMs) await sleep(delayMs, undefined, { signal }).catch(() => undefined);
      await this.#queues.get(name)?.add(event);
    };
    return intercept?.deliver?.(name, event, proceed) ?? proceed();
  }

  #invoke(name: string, payload: unknown): Promise<Outcome> {
    const pool = this.#pools.get(name);
    if (!pool) throw new Error(`There is no function ${name}. There are ${[...this.#pools.keys()].join(", ")}.`);
    const proceed = () => pool.invoke(payload);
    return this.#options.intercept?.invoke?.(name, payload, proceed) ?? proceed();
  }

  #count(name: string, counter: keyof Usage): void {
    const usage = this.#pools.get(name)?.usage;
    if (usage) usage[counter]++;
  }

  #valueOf(name: string, outcome: Outcome): unknown {
    if (outcome.kind === "returned") return outcome.value;
    throw new Error(`Function ${name} failed: ${outcome.message} Its log is ${this.#logOf(name)}`);
  }

  #logOf(name: string): string {
    return join(this.#options.logDirectory, `${name}.log`);
  }
}
