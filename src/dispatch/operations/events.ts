// Each reader pulls from the pool's stream by its own cursor, so a slow one holds nothing in memory.
import type { Reads } from "../../engine/wire/reads.ts";
import { type EventsQuery, type FeedEvent, formatTaskId, type Tags } from "../../protocol/index.ts";
import { entryOf, MultiMap } from "../multimap.ts";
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

const GAP = { message: "Some events are no longer kept: read the tasks that you follow to catch up." };
const IDLE_MS = 3_600_000;

type TaskFeedEvent = Extract<FeedEvent, { event: "task" }>;

/** What a reader can filter by. */
const termsOf = (task: string | undefined, tags: Tags = {}): string[] =>
  task === undefined ? tagPairs(tags) : [task, ...tagPairs(tags)];

/** What one read found. Readers that keep up are at the same place, and share it. */
class Page {
  /** The number of its last event, and whether the stream goes on. */
  readonly end: number;
  readonly hasMore: boolean;
  readonly #gap: FeedEvent[];
  readonly #events: TaskFeedEvent[];
  #index: MultiMap<string, TaskFeedEvent> | undefined;

  constructor(pool: string, { items, last, missed }: Reads["events"][1]) {
    this.end = items.at(-1)?.sequence ?? last;
    this.hasMore = this.end < last;
    this.#gap = missed ? [{ event: "gap", id: String((items[0]?.sequence ?? last + 1) - 1), data: GAP }] : [];
    this.#events = items.map((item) => ({
      event: "task",
      id: String(item.sequence),
      data: eventOf(pool, item),
    }));
  }

  /** The events that have all of these terms. */
  select(terms: string[]): FeedEvent[] {
    if (terms.length === 0) return [...this.#gap, ...this.#events];
    const index = (this.#index ??= this.#byTerm());
    const found = [...index.of(terms[0]!)].filter((event) =>
      terms.every((term) => index.of(term).has(event)),
    );
    return [...this.#gap, ...found];
  }

  #byTerm(): MultiMap<string, TaskFeedEvent> {
    const index = new MultiMap<string, TaskFeedEvent>();
    for (const event of this.#events)
      for (const term of termsOf(event.data.task, event.data.tags)) index.add(term, event);
    return index;
  }
}

const readsUnderWay = new WeakMap<Pool, Map<number, Promise<Page>>>();

function readAfter(pool: Pool, after: number): Promise<Page> {
  const reads = entryOf(readsUnderWay, pool, () => new Map<number, Promise<Page>>());
  return entryOf(reads, after, () =>
    pool.channel
      .read("events", { after })
      .finally(() => reads.delete(after))
      .then((found) => new Page(pool.name, found)),
  );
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
  const terms = termsOf(query.task && formatTaskId(query.pool, query.task.id), query.tags);
  const caller = latestListenerOnly(client);
  let after = start;
  for (
    let pool = scheduler.pool(query.pool);
    !caller.gone && !pool.waits.stopped;
    pool = scheduler.pool(query.pool)
  ) {
    const events = await pool.waits.until<FeedEvent[]>(EVENTS, IDLE_MS, caller, async () => {
      const page = await readAfter(pool, after);
      after = page.end;
      const selected = page.select(terms);
      return [selected, selected.length > 0 || page.hasMore];
    });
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
