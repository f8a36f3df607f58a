import { type EventEntry, eventsKey } from "../records/events.ts";
import { pool } from "../records/pool.ts";
import { tasks } from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { mayBegin, spend } from "../storage/budget.ts";
import { find, prefetch } from "../storage/table.ts";
import type { Reads } from "../wire/reads.ts";
import type { TaskEventView, TaskState } from "../wire/tasks.ts";

type StreamEntry = [id: string, fields: [string, string]];

const MOST_EVENTS = 1000;

/** Adds those of an entry's events that come after a given one. */
function addEvents(items: TaskEventView[], [id, fields]: StreamEntry, after: number): void {
  const [at, count, facts, erasedLabels] = cmsgpack.unpack(fields[1]) as EventEntry;
  let sequence = tonumber(string.match(id, "^%d+"))! - count;
  let run = 0;
  for (let place = 0; place < facts.length && items.length < MOST_EVENTS; place++) {
    if (typeof facts[place] === "number") {
      run = place;
      place += 3;
    }
    sequence++;
    if (sequence > after) {
      const task = facts[place] as string;
      const [attempt, state, bot] = [
        facts[run] as number,
        facts[run + 1] as TaskState,
        facts[run + 2] as string,
      ];
      const erasedLabel = erasedLabels.get(task);
      const event: TaskEventView = { sequence, at, task, state, label: erasedLabel ?? "", attempt };
      if (!isWaiting(state) && bot !== "") event.bot = bot;
      if (erasedLabel !== undefined && isFinal(state)) event.reason = "requested";
      items.push(event);
    }
  }
}

const isWaiting = (state: TaskState): boolean => state === "blocked" || state === "queued";
const isFinal = (state: TaskState): boolean => !isWaiting(state) && state !== "running";

/** Fills in what the tasks' records hold, for as many events as the budget allows. */
function described(items: TaskEventView[]): TaskEventView[] {
  prefetch(
    tasks,
    items.map((event) => event.task),
  );
  for (const at of $range(1, items.length)) {
    const event = items[at - 1]!;
    const task = find(tasks, event.task);
    if (task !== undefined) event.label = readText(task.label);
    if (task !== undefined && isFinal(event.state)) event.reason = task.notes.reason;
    spend(0.5);
    if (at > 100 && !mayBegin()) return items.slice(0, at);
  }
  return items;
}

/** Some events after a given one. Without one, only where the stream now ends. */
export function readEvents({ after }: Reads["events"][0]): Reads["events"][1] {
  const items: TaskEventView[] = [];
  const last = pool.lastEvent;
  if (after === undefined || after >= last) return { items, last, missed: (after ?? last) > last };
  const [from, to] = [string.format("%d", after + 1), string.format("%d", after + MOST_EVENTS)];
  let entries = redis.call("XRANGE", eventsKey, from, to) as StreamEntry[];
  // An entry is named for its last event, so a long one ends past that range.
  if (entries.length === 0) entries = redis.call("XRANGE", eventsKey, from, "+", "COUNT", 1) as StreamEntry[];
  for (const entry of entries) addEvents(items, entry, after);
  return { items: described(items), last, missed: items[0]?.sequence !== after + 1 };
}
