import { gunzipSync, gzipSync } from "node:zlib";
import {
  type AttributeValue,
  BatchGetItemCommand,
  BatchWriteItemCommand,
  DynamoDBClient,
  type DynamoDBClientConfig,
  PutItemCommand,
  paginateQuery,
} from "@aws-sdk/client-dynamodb";
import pRetry from "p-retry";
import * as z from "zod";
import { positionOf, type Run, run } from "../../model/history/run.ts";
import { DAY_MS, mergeTotals, type Total, total, totalsOf } from "../../model/history/totals.ts";
import { inChunks, inParallel } from "../async.ts";
import { AwsError, calling } from "./services/calls.ts";

// The items, as `pk` and `sk`. POSITION is a run's end and its id, and a summary adds up the runs that ended in its time.
//   runs#NAMESPACE      POSITION        a run
//   job#NAMESPACE/JOB   POSITION        the same run, with its job's manifest
//   minutes#NAMESPACE   TEN MINUTES     a summary
//   hours#NAMESPACE     HOUR            a summary
//   days                DAY#NAMESPACE   a summary
//   days#NAMESPACE      DAY#NAMESPACE   the same summary

type Item = Record<string, AttributeValue>;

const WRITES_IN_A_CALL = 25;
const READS_IN_A_CALL = 100;
const CALLS_AT_ONCE = 8;
/** Sorts after every key. */
const LAST = "~";
const OPTIONS = { requestHandler: { connectionTimeout: 1000, requestTimeout: 8000, throwOnRequestTimeout: true } };
const totals = z.array(total);

class LeftUnprocessed extends Error {}

/** DynamoDB leaves out a part of a batch when it throttles. `send` gives what is left. */
function untilProcessed<T>(batch: T[], send: (batch: T[]) => Promise<T[] | undefined>): Promise<void> {
  let left = batch;
  const attempt = async () => {
    left = (await send(left)) ?? [];
    if (left.length) throw new LeftUnprocessed(`The history table left ${left.length} items unprocessed.`);
  };
  return pRetry(attempt, { retries: 6, minTimeout: 50, shouldRetry: ({ error }) => error instanceof LeftUnprocessed });
}

const keyOf = (pk: string, sk: string): Item => ({ pk: { S: pk }, sk: { S: sk } });
const runIn = (item: Item): Run => run.parse(JSON.parse(item.run?.S ?? ""));
const totalsIn = (item: Item): Total[] => totals.parse(JSON.parse(gunzipSync(item.totals?.B ?? "").toString()));

/** Keys from `from` to `to`, both included. */
export interface Range {
  readonly from?: string | undefined;
  readonly to?: string | undefined;
}

export interface DaySummary {
  readonly day: string;
  readonly namespace: string;
  readonly totals: readonly Total[];
}

export class HistoryTable {
  readonly #client: DynamoDBClient;
  readonly #name: string;
  readonly #keepMs: number;
  /** How many items it has read. */
  itemsRead = 0;

  constructor(name: string, keepDays: number, options: DynamoDBClientConfig = {}) {
    this.#client = new DynamoDBClient({ ...OPTIONS, ...options });
    this.#name = name;
    this.#keepMs = keepDays * DAY_MS;
  }

  /**
   * Stores ended runs, and works their summaries out again from what is stored. Nothing is added to anything, so a
   * repeat, a crash halfway or a second writer counts no run twice. `manifests` is by the Workload's UID.
   */
  async store(runs: readonly Run[], manifests: ReadonlyMap<string, string> = new Map()): Promise<void> {
    const items = runs.flatMap((each) => {
      const common = { run: { S: JSON.stringify(each) }, ...this.#expiry(each.endedAt ?? "") };
      const manifest = manifests.get(each.workloadUid);
      return [
        { ...keyOf(`runs#${each.namespace}`, positionOf(each)), ...common },
        {
          ...keyOf(`job#${each.namespace}/${each.job}`, positionOf(each)),
          ...common,
          ...(manifest && { manifest: { S: manifest } }),
        },
      ];
    });
    await inParallel(inChunks(items, WRITES_IN_A_CALL), CALLS_AT_ONCE, (batch) => this.#write(batch));
    await inParallel(
      Map.groupBy(runs, ({ namespace }) => namespace),
      CALLS_AT_ONCE,
      ([namespace, own]) => this.#summarise(namespace, own),
    );
  }

  /** Those of the runs that it does not have. */
  async lacking(runs: readonly Run[]): Promise<Run[]> {
    const found = new Set<string | undefined>();
    const keys = runs.filter(({ endedAt }) => endedAt).map((each) => keyOf(`runs#${each.namespace}`, positionOf(each)));
    await inParallel(inChunks(keys, READS_IN_A_CALL), CALLS_AT_ONCE, (batch) =>
      untilProcessed(batch, async (Keys) => {
        const RequestItems = { [this.#name]: { Keys, ConsistentRead: true, ProjectionExpression: "sk" } };
        const answer = await this.#call(this.#client.send(new BatchGetItemCommand({ RequestItems })));
        for (const { sk } of answer.Responses?.[this.#name] ?? []) found.add(sk?.S);
        return answer.UnprocessedKeys?.[this.#name]?.Keys;
      }),
    );
    return runs.filter((each) => !found.has(positionOf(each)));
  }

  /** The runs of a namespace, or of one job in it, newest first. The range is of positions. */
  async *runs(namespace: string, job: string | undefined, range: Range): AsyncGenerator<Run> {
    for await (const item of this.#query(job ? `job#${namespace}/${job}` : `runs#${namespace}`, range))
      yield runIn(item);
  }

  /** The last runs of a namespace, newest first. */
  lastRuns(namespace: string, count: number): Promise<Run[]> {
    return Array.fromAsync(this.#query(`runs#${namespace}`, {}, count), runIn);
  }

  /** The manifest of the last job of this name. */
  async manifest(namespace: string, job: string): Promise<string | undefined> {
    for await (const item of this.#query(`job#${namespace}/${job}`, {})) return item.manifest?.S;
    return undefined;
  }

  /** Newest first. The range is of days. */
  async *days(namespace: string | undefined, { from, to }: Range): AsyncGenerator<DaySummary> {
    for await (const item of this.#query(namespace ? `days#${namespace}` : "days", { from, to: to && to + LAST })) {
      const [day = "", own = ""] = item.sk?.S?.split("#") ?? [];
      yield { day, namespace: own, totals: totalsIn(item) };
    }
  }

  /** Each period is added up from the shorter ones, so the work does not grow as the hour and the day go on. */
  async #summarise(namespace: string, stored: readonly Run[]): Promise<void> {
    const periods = (example: string) => new Set(stored.map((each) => positionOf(each).slice(0, example.length)));
    const within = (pk: string, period: string) =>
      Array.fromAsync(this.#query(`${pk}#${namespace}`, { from: period, to: period + LAST }));
    for (const minutes of periods("2030-01-31T23:5")) {
      const merged = mergeTotals((await within("runs", minutes)).flatMap((item) => totalsOf(runIn(item), 0)));
      await this.#putSummary(keyOf(`minutes#${namespace}`, `${minutes}0`), minutes, merged);
    }
    for (const hour of periods("2030-01-31T23")) {
      const merged = mergeTotals((await within("minutes", hour)).flatMap(totalsIn));
      await this.#putSummary(keyOf(`hours#${namespace}`, hour), hour, merged);
    }
    for (const day of periods("2030-01-31")) {
      const merged = mergeTotals((await within("hours", day)).flatMap(totalsIn));
      for (const pk of ["days", `days#${namespace}`])
        await this.#putSummary(keyOf(pk, `${day}#${namespace}`), day, merged);
    }
  }

  /** Runs only ever join a summary, so the one with more of them is the later. */
  async #putSummary(key: Item, time: string, merged: readonly Total[]): Promise<void> {
    const runs = { N: String(merged.reduce((sum, each) => sum + each.runs, 0)) };
    const expiry = this.#expiry(`${time.slice(0, "2030-01-31".length)}T23:59:59Z`);
    const command = new PutItemCommand({
      TableName: this.#name,
      Item: { ...key, ...expiry, format: { N: "1" }, runCount: runs, totals: { B: gzipSync(JSON.stringify(merged)) } },
      ConditionExpression: "attribute_not_exists(pk) OR runCount <= :runs",
      ExpressionAttributeValues: { ":runs": runs },
    });
    await this.#call(this.#client.send(command)).catch((error: unknown) => {
      if (!(error instanceof AwsError && error.code === "ConditionalCheckFailedException")) throw error;
    });
  }

  #write(items: Item[]): Promise<void> {
    return untilProcessed(items, async (batch) => {
      const RequestItems = { [this.#name]: batch.map((Item) => ({ PutRequest: { Item } })) };
      const { UnprocessedItems } = await this.#call(this.#client.send(new BatchWriteItemCommand({ RequestItems })));
      return UnprocessedItems?.[this.#name]?.map(({ PutRequest }) => PutRequest?.Item ?? {});
    });
  }

  /** DynamoDB takes days to delete what has expired, so that is left out here. With `most`, it reads one page of so many. */
  async *#query(pk: string, { from = "0", to = LAST }: Range, most?: number): AsyncGenerator<Item> {
    if (from > to) return;
    const pages = paginateQuery(
      { client: this.#client, pageSize: most },
      {
        TableName: this.#name,
        KeyConditionExpression: "pk = :pk AND sk BETWEEN :from AND :to",
        ExpressionAttributeValues: { ":pk": { S: pk }, ":from": { S: from }, ":to": { S: to } },
        ConsistentRead: true,
        ScanIndexForward: false,
      },
    );
    for (let page = await this.#call(pages.next()); !page.done; page = await this.#call(pages.next())) {
      this.itemsRead += page.value.Items?.length ?? 0;
      yield* page.value.Items?.filter(({ expiresAt }) => Number(expiresAt?.N) * 1000 > Date.now()) ?? [];
      if (most) return;
    }
  }

  #expiry(endedAt: string): Item {
    return { expiresAt: { N: String((Date.parse(endedAt) + this.#keepMs) / 1000) } };
  }

  #call<T>(call: Promise<T>): Promise<T> {
    return calling("use the history table", "Runs wait on the manager until it is back.", call);
  }
}

let own: HistoryTable | undefined;

/** The table of the stack that this function is in. */
export function historyTable(keepDays: number): HistoryTable {
  own ??= new HistoryTable(process.env.BERTH_TABLE ?? "", keepDays);
  return own;
}
