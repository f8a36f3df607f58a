// Each change of a task's state is an event. A call's events are one entry of the pool's stream.
import { keyPrefix, now } from "../storage/call.ts";
import type { TaskState } from "../wire/tasks.ts";
import { pool } from "./pool.ts";

/** `facts` lists tasks. Before each run of them with the same news: the count of attempts, the state, the bot. */
export type EventEntry = [
  at: number,
  count: number,
  facts: (string | number)[],
  erasedLabels: LuaMap<string, string>,
];

const KEPT = 30_000;
export const eventsKey = `${keyPrefix}events`;

const facts: (string | number)[] = [];
const erasedLabels = new LuaMap<string, string>();
const run = { attempts: 0, state: "", bot: "" };
let length = 0;
let count = 0;

export function logEvent(task: string, state: TaskState, attempts: number, bot: string): void {
  if (state !== run.state || bot !== run.bot || attempts !== run.attempts) {
    facts[length] = run.attempts = attempts;
    facts[length + 1] = run.state = state;
    facts[length + 2] = run.bot = bot;
    length += 3;
  }
  facts[length] = task;
  length++;
  count++;
}

/** Readers take a label from the task, so those who follow a tag would miss the end of an erased one. */
export function keepLabel(task: string, label: string): void {
  erasedLabels.set(task, label);
}

/** Returns whether there were any. An entry's id is the number of its last event. */
export function flushEvents(): boolean {
  if (count === 0) return false;
  pool.lastEvent += count;
  const entry: EventEntry = [now, count, facts, erasedLabels];
  const oldest = string.format("%d", Math.max(pool.lastEvent - KEPT, 0));
  const id = string.format("%d-0", pool.lastEvent);
  redis.call("XADD", eventsKey, "MINID", oldest, id, "e", cmsgpack.pack(entry));
  return true;
}
