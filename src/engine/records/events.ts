// Each change of a task's state is an event. A call's events are one entry of the pool's stream.
import { keyPrefix, now } from "../storage/call.ts";
import type { TaskState } from "../wire/tasks.ts";
import { pool } from "./pool.ts";

/** `facts` holds four values for each event: the task, its new state, how many attempts it had, and the last bot. */
export type EventEntry = [at: number, facts: (string | number)[], erasedLabels: LuaMap<string, string>];

export const FACTS_EACH = 4;
const KEPT = 30_000;
export const eventsKey = `${keyPrefix}events`;

const facts: (string | number)[] = [];
const erasedLabels = new LuaMap<string, string>();
let length = 0;

export function logEvent(task: string, state: TaskState, attempts: number, bot: string): void {
  facts[length] = task;
  facts[length + 1] = state;
  facts[length + 2] = attempts;
  facts[length + 3] = bot;
  length += FACTS_EACH;
}

/** Readers take a label from the task, so those who follow a tag would miss the end of an erased one. */
export function keepLabel(task: string, label: string): void {
  erasedLabels.set(task, label);
}

/** Returns whether there were any. An entry's id is the number of its last event. */
export function flushEvents(): boolean {
  if (length === 0) return false;
  pool.lastEvent += length / FACTS_EACH;
  const entry: EventEntry = [now, facts, erasedLabels];
  const oldest = string.format("%d", Math.max(pool.lastEvent - KEPT, 0));
  const id = string.format("%d-0", pool.lastEvent);
  redis.call("XADD", eventsKey, "MINID", oldest, id, "e", cmsgpack.pack(entry));
  return true;
}
