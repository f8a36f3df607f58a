// Passes a concurrency key on: cancels the holders that were superseded, then admits those next in line.
import {
  admittedKey,
  concurrencyKeys,
  type Holder,
  holders,
  holdersIn,
  saveHolder,
} from "../records/holders.ts";
import { type Task, tasks } from "../records/task.ts";
import { isCascading, requestJob, TIMER } from "../records/timers.ts";
import { mayContinue } from "../storage/budget.ts";
import { first, leave } from "../storage/line.ts";
import { find, prefetch, save } from "../storage/table.ts";
import { membersOf } from "../storage/writes.ts";
import { advance } from "../transitions/advance.ts";
import { cancelTask } from "../transitions/cancel.ts";

function eachTask(holder: Holder, visit: (task: Task) => void): void {
  prefetch(tasks, holder.tasks);
  for (const id of holder.tasks) {
    const task = find(tasks, id);
    if (task !== undefined) visit(task);
  }
}

function supersedeOne(key: string, which: "unstarted" | "started"): boolean {
  const line = holdersIn(which, key);
  const before = find(concurrencyKeys, key)?.supersede[which] ?? 0;
  const earliest = before === 0 ? undefined : first(line);
  if (earliest === undefined || earliest.number >= before) return false;
  const holder = find(holders, earliest.id)!;
  holder.superseded = true;
  saveHolder(holder);
  leave(line, holder.id);
  eachTask(holder, (task) => cancelTask(task, "superseded"));
  return true;
}

function admitOne(key: string): boolean {
  const line = holdersIn("ready", key);
  const state = find(concurrencyKeys, key);
  const next = first(line);
  const holder = next === undefined ? undefined : find(holders, next.id);
  if (state === undefined || holder === undefined || state.admitted >= holder.limit) return false;
  state.admitted++;
  save(concurrencyKeys, key, state);
  holder.admitted = true;
  saveHolder(holder);
  leave(line, holder.id);
  membersOf(admittedKey(key)).set(holder.id, true);
  eachTask(holder, (task) => {
    if (task.state === "blocked") advance(task);
  });
  return true;
}

export function passKeyOn(key: string): void {
  while (
    supersedeOne(key, "unstarted") ||
    supersedeOne(key, "started") ||
    (!isCascading() && admitOne(key))
  ) {
    if (!mayContinue()) return requestJob(TIMER.concurrencyKey, key);
  }
  // An earlier holder may be among the dependents that are about to be freed.
  if (isCascading()) requestJob(TIMER.concurrencyKey, key);
}
