// Each reader pulls from the pool's stream by its own cursor, so a slow one holds nothing in memory.
import type { Reads } from "../../engine/wire/reads.ts";
import type { EventsQuery, FeedEvent } from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { eventOf } from "../views/event.ts";
import { tagPairs } from "../views/label.ts";
import { type Caller, EVENTS } from "../waits.ts";
import { checkCursor } from "./cursor.ts";

export interface Feed extends AsyncIterable<FeedEvent[]> {
  /** The id of the event before its first. */
  position: string;
}

type Page = Reads["events"][1];

const GAP = { message: "Some events are no longer kept: read the tasks that you follow to catch up." };
const IDLE_MS = 3_600_000;

const readsUnderWay = new WeakMap<Pool, Map<number, Promise<Page>>>();

/** Readers that keep up are at the same place, and share one read. */
function readAfter(pool: Pool, after: number): Promise<Page> {
  const reads = readsUnderWay.get(pool) ?? readsUnderWay.set(pool, new Map()).get(pool)!;
  let read = reads.get(after);
  if (!read)
    reads.set(after, (read = pool.channel.read("events", { after }).finally(() => reads.delete(after))));
  return read;
}

/** Lets one wait after another listen for the caller's going, without each leaving a listener behind. */
function latestListenerOnly(caller: Caller): Caller {
  let latest: (() => void) | undefined;
  caller.onGone(() => latest?.());
  return {
    get gone() {
      return caller.gone;
    },
    onGone: (listener) => (latest = listener),
  };
}

async function* feedFrom(
  scheduler: Scheduler,
  query: EventsQuery,
  start: number,
  client: Caller,
): AsyncGenerator<FeedEvent[]> {
  const tags = tagPairs(query.tags).map((pair) => `\t${pair}\t`);
  const caller = latestListenerOnly(client);
  let after = start;
  for (
    let pool = scheduler.pool(query.pool);
    !caller.gone && !pool.waits.stopped;
    pool = scheduler.pool(query.pool)
  ) {
    const { items, last, missed } = await pool.waits.until<Page>(EVENTS, IDLE_MS, caller, async () => {
      const page = await readAfter(pool, after);
      return [page, page.missed || page.items.length > 0];
    });
    const events: FeedEvent[] = [];
    if (missed)
      events.push({ event: "gap", id: String((after = (items[0]?.sequence ?? last + 1) - 1)), data: GAP });
    for (const item of items) {
      after = item.sequence;
      if ((query.task && query.task.id !== item.task) || !tags.every((tag) => item.label.includes(tag)))
        continue;
      events.push({ event: "task", id: String(after), data: eventOf(pool.name, item) });
    }
    if (events.length > 0) yield events;
  }
}

export async function followEvents(
  scheduler: Scheduler,
  query: EventsQuery & { after?: string },
  caller: Caller,
): Promise<Feed> {
  const resumed = checkCursor(query.after?.trim(), /^\d{1,15}$/, "Last-Event-ID");
  const { last } = await scheduler.pool(query.pool).channel.read("events", {});
  const start = resumed === undefined ? last : Number(resumed);
  return Object.assign(feedFrom(scheduler, query, start, caller), { position: String(start) });
}
