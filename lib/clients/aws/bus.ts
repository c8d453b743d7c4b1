import { EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from "@aws-sdk/client-eventbridge";
import pRetry from "p-retry";
import { type BerthEvent, EVENT_SOURCE, isAboutOneJob, MAX_PACKED } from "../../model/api/events.ts";
import { inChunks, inParallel } from "../async.ts";
import { CLIENT_OPTIONS } from "./services/calls.ts";

const ENTRIES_PER_CALL = 10;
const CALLS_AT_ONCE = 8;

class EntriesRefused extends Error {}

const client = new EventBridgeClient({ ...CLIENT_OPTIONS, cacheMiddleware: true });

/** Entries fail one by one inside a successful call, so those are sent again. */
function putAll(entries: PutEventsRequestEntry[]): Promise<void> {
  let unsent = entries;
  const send = async () => {
    const { Entries: results = [] } = await client.send(new PutEventsCommand({ Entries: unsent }));
    unsent = unsent.filter((_, index) => results[index]?.ErrorCode);
    const code = results.find((each) => each.ErrorCode)?.ErrorCode;
    if (code) throw new EntriesRefused(`EventBridge refused ${unsent.length} events: ${code}`);
  };
  return pRetry(send, { retries: 3, minTimeout: 40, shouldRetry: ({ error }) => error instanceof EntriesRefused });
}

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
