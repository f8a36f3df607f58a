// Each reader pulls from the pool's log by its own cursor, so a slow one holds nothing in memory.
import type { EventRun } from "../../core/changes.ts";
import { entryOf, MultiMap } from "../../core/collections/multimap.ts";
import { tagPairs } from "../../core/tasks/label.ts";
import type { Task } from "../../core/tasks/task.ts";
import { eventOf } from "../../core/tasks/view.ts";
import {
  type EventsQuery,
  type FeedEvent,
  formatTaskId,
  type Tags,
  type TaskEvent,
} from "../../protocol/index.ts";
import type { Leader } from "../leading/leader.ts";
import { EVENTS } from "../leading/waits.ts";
import { type Caller, defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { checkCursor } from "./cursor.ts";

export interface Feed extends AsyncIterable<FeedEvent[]> {
  /** The id of the event before its first. */
  position: string;
}

const GAP = { message: "Some events are no longer kept: read the tasks that you follow to catch up." };
const MOST_EVENTS = 1000;
const MOST_BYTES = 1_000_000;
const WAIT_MS = 25_000;
const ERASED_LABEL_MS = 30_000;

/** With `erasedAt`, only readers that began before that event may see the name and the tags. */
type Item = [number: number, event: TaskEvent, erasedAt?: number];

interface Found {
  items: Item[];
  last: number;
  missed: boolean;
}

const erasedLabels = new WeakMap<Leader, Map<string, { label: string; erasedAt: number }>>();

/** Readers take a label from the task, so those who follow a tag would miss the end of one that is erased. */
export function keepLabelForFollowers(leader: Leader, { id, label, endedAt }: Task): void {
  if (label === "" || endedAt !== undefined) return;
  const labels = entryOf(erasedLabels, leader, () => new Map());
  labels.set(id, { label, erasedAt: leader.pool.totals.logged.events + 1 });
  setTimeout(() => labels.delete(id), ERASED_LABEL_MS).unref();
}

async function readEvents(leader: Leader, after: number): Promise<Found> {
  const { reads, lookups, pool } = leader;
  const last = pool.totals.logged.events;
  if (after >= last) return { items: [], last, missed: after > last };
  let entries = await reads.log<EventRun>("XRANGE", "events", String(after + 1), String(after + MOST_EVENTS));
  // An entry is named for its last event, so a long one ends past that range.
  if (entries.length === 0)
    entries = await reads.log("XRANGE", "events", String(after + 1), "+", "COUNT", "1");
  const events = entries
    .flatMap(([end, runs]) => {
      const all = runs.flatMap((run) => run[5].map((id) => ({ id, run })));
      return all.map((event, at) => ({ ...event, number: end - all.length + 1 + at }));
    })
    .filter(({ number }) => number > after)
    .slice(0, MOST_EVENTS);

  return lookups.holding(async () => {
    await lookups.tasks(events.map(({ id }) => id));
    const items: Item[] = [];
    let bytes = 0;
    for (const { id, run, number } of events) {
      const erased = erasedLabels.get(leader)?.get(id);
      const label = pool.find(id)?.label ?? erased?.label ?? "";
      items.push([number, eventOf(pool.name, id, run, label), erased?.erasedAt]);
      if ((bytes += label.length) > MOST_BYTES) break;
    }
    return { items, last, missed: items[0]?.[0] !== after + 1 };
  });
}

const reading = defineOperation("readEvents", async (leader, { after }: { after: number }, request) => {
  await leader.waits.until(request, EVENTS, () => leader.pool.totals.logged.events !== after);
  return readEvents(leader, after);
});

const counting = defineOperation("countEvents", ({ pool }) => pool.totals.logged.events);

type TaskFeedEvent = Extract<FeedEvent, { event: "task" }>;

/** What a reader can filter by. */
const termsOf = (task: string | undefined, tags: Tags = {}): string[] =>
  task === undefined ? tagPairs(tags) : [task, ...tagPairs(tags)];

/** What one read found. Readers that keep up are at the same place, and share it. */
class Page {
  /** The number of its last event. */
  readonly end: number;
  readonly #found: Found;
  readonly #gap: FeedEvent[];
  readonly #events: TaskFeedEvent[];
  #index: MultiMap<string, TaskFeedEvent> | undefined;

  constructor(found: Found) {
    const { items, last, missed } = (this.#found = found);
    this.end = items.at(-1)?.[0] ?? last;
    this.#gap = missed ? [{ event: "gap", id: String((items[0]?.[0] ?? last + 1) - 1), data: GAP }] : [];
    this.#events = items.map(([number, data]) => ({ event: "task", id: String(number), data }));
  }

  /** The page for a reader that began when the log had this many events. */
  seenFrom(began: number): Page {
    const isHidden = ([, , erasedAt]: Item): boolean => (erasedAt ?? Infinity) <= began;
    if (!this.#found.items.some(isHidden)) return this;
    const items = this.#found.items.map((item): Item =>
      isHidden(item) ? [item[0], { ...item[1], name: null, tags: {} }] : item,
    );
    return new Page({ ...this.#found, items });
  }

  /** The events that have all of these terms. */
  select(terms: string[]): FeedEvent[] {
    if (terms.length === 0) return [...this.#gap, ...this.#events];
    const index = (this.#index ??= this.#byTerm());
    return [
      ...this.#gap,
      ...[...index.of(terms[0]!)].filter((event) => terms.every((term) => index.of(term).has(event))),
    ];
  }

  #byTerm(): MultiMap<string, TaskFeedEvent> {
    const index = new MultiMap<string, TaskFeedEvent>();
    for (const event of this.#events)
      for (const term of termsOf(event.data.task, event.data.tags)) index.add(term, event);
    return index;
  }
}

const readsUnderWay = new WeakMap<Scheduler, Map<string, Promise<Page>>>();

function pageAfter(scheduler: Scheduler, pool: string, after: number): Promise<Page> {
  const reads = entryOf(readsUnderWay, scheduler, () => new Map<string, Promise<Page>>());
  const place = `${pool} ${after}`;
  return entryOf(reads, place, () =>
    scheduler
      .run(pool, reading, { after }, { waitMs: WAIT_MS })
      .finally(() => reads.delete(place))
      .then((found) => new Page(found)),
  );
}

async function* feedFrom(
  scheduler: Scheduler,
  query: EventsQuery,
  after: number,
  began: number,
  caller: Caller,
): AsyncGenerator<FeedEvent[]> {
  const terms = termsOf(query.task && formatTaskId(query.pool, query.task.id), query.tags);
  let giveUp: ((page: undefined) => void) | undefined;
  caller.onGone(() => giveUp?.(undefined));
  while (!caller.gone && scheduler.mayWait) {
    const page = await new Promise<Page | undefined>((resolve, reject) => {
      giveUp = resolve;
      pageAfter(scheduler, query.pool, after).then(resolve, reject);
    });
    if (!page) return;
    after = page.end;
    const events = page.seenFrom(began).select(terms);
    if (events.length > 0) yield events;
  }
}

export async function followEvents(
  scheduler: Scheduler,
  query: EventsQuery & { after?: string },
  caller: Caller,
): Promise<Feed> {
  const resumed = checkCursor(query.after?.trim(), /^\d{1,15}$/, "Last-Event-ID");
  const last = await scheduler.run(query.pool, counting, null);
  const start = resumed === undefined ? last : Number(resumed);
  return Object.assign(feedFrom(scheduler, query, start, last, caller), { position: String(start) });
}
