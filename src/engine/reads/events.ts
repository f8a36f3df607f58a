import { type EventEntry, eventsKey, FACTS_EACH } from "../records/events.ts";
import { pool } from "../records/pool.ts";
import { tasks } from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { mayBegin, spend } from "../storage/budget.ts";
import { find } from "../storage/table.ts";
import type { Reads } from "../wire/reads.ts";
import type { TaskEventView, TaskState } from "../wire/tasks.ts";

type StreamEntry = [id: string, fields: [string, string]];

function viewEvent([at, facts, erasedLabels]: EventEntry, index: number, sequence: number): TaskEventView {
  const id = facts[index * FACTS_EACH] as string;
  const state = facts[index * FACTS_EACH + 1] as TaskState;
  const attempt = facts[index * FACTS_EACH + 2] as number;
  const bot = facts[index * FACTS_EACH + 3] as string;
  const task = find(tasks, id);
  const erasedLabel = erasedLabels.get(id);
  const waits = state === "blocked" || state === "queued";
  const reason = task?.notes.reason ?? (erasedLabel === undefined ? undefined : "requested");
  spend(0.5);
  return {
    sequence,
    at,
    task: id,
    state,
    reason: waits || state === "running" ? undefined : reason,
    label: task === undefined ? (erasedLabel ?? "") : readText(task.label),
    attempt,
    bot: waits || bot === "" ? undefined : bot,
  };
}

/** Some events after a given one. Without one, only where the stream now ends. */
export function readEvents({ after }: Reads["events"][0]): Reads["events"][1] {
  const items: TaskEventView[] = [];
  const last = pool.lastEvent;
  if (after === undefined || after >= last) return { items, last, missed: (after ?? last) > last };
  const entries = redis.call(
    "XRANGE",
    eventsKey,
    string.format("%d", after + 1),
    "+",
    "COUNT",
    100,
  ) as StreamEntry[];
  for (const [id, fields] of entries) {
    const entry = cmsgpack.unpack(fields[1]) as EventEntry;
    const size = entry[1].length / FACTS_EACH;
    const firstSequence = tonumber(string.match(id, "^%d+"))! - size + 1;
    for (const index of $range(Math.max(after + 1 - firstSequence, 0), size - 1)) {
      items.push(viewEvent(entry, index, firstSequence + index));
      if (items.length > 100 && !mayBegin()) return { items, last, missed: items[0]!.sequence > after + 1 };
    }
  }
  return { items, last, missed: items[0]?.sequence !== after + 1 };
}
