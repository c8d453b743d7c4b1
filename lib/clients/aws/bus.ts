import { setTimeout as sleep } from "node:timers/promises";
import { EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from "@aws-sdk/client-eventbridge";
import { type BerthEvent, EVENT_SOURCE, isAboutOneJob, MAX_PACKED } from "../../model/api/events.ts";
import { inParallel } from "../async.ts";
import { CLIENT_OPTIONS } from "./services/calls.ts";

const ENTRIES_PER_CALL = 10;
const CALLS_AT_ONCE = 8;
const MOST_ATTEMPTS = 4;
const FIRST_PAUSE_MS = 20;

const client = new EventBridgeClient({ ...CLIENT_OPTIONS, cacheMiddleware: true });

/** Entries fail one by one inside a successful call, so those are sent again. */
async function putAll(entries: PutEventsRequestEntry[], attempt = 1): Promise<void> {
  const { Entries: results = [] } = await client.send(new PutEventsCommand({ Entries: entries }));
  const failed = entries.filter((_, index) => results[index]?.ErrorCode);
  if (!failed.length) return;
  if (attempt === MOST_ATTEMPTS) {
    throw new Error(
      `EventBridge refused ${failed.length} events: ${results.find((each) => each.ErrorCode)?.ErrorCode}`,
    );
  }
  await sleep(FIRST_PAUSE_MS * 2 ** attempt);
  await putAll(failed, attempt + 1);
}

const inChunks = <T>(items: readonly T[], size: number): T[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, index) => items.slice(index * size, (index + 1) * size));

/** One event for each of many jobs would overrun their function's concurrency, and most would back off. */
export function packed(events: readonly BerthEvent[]) {
  return [...Map.groupBy(events, ({ type }) => type)].flatMap(([type, alike]) => {
    const size = isAboutOneJob(type) && alike.length > MAX_PACKED ? MAX_PACKED : 1;
    return inChunks(
      alike.map(({ type: _, ...detail }) => detail),
      size,
    ).map(([first, ...others]) => ({
      type,
      detail: { ...first, others: others.length ? others : undefined },
    }));
  });
}

export async function putEvents(bus: string, events: readonly BerthEvent[], hops: number): Promise<void> {
  const entries = packed(events).map(({ type, detail }) => ({
    EventBusName: bus,
    Source: EVENT_SOURCE,
    DetailType: type,
    Detail: JSON.stringify({ ...detail, hops }),
  }));
  await inParallel(inChunks(entries, ENTRIES_PER_CALL), CALLS_AT_ONCE, (batch) => putAll(batch));
}
