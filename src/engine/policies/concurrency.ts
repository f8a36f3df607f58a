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
import { readText } from "../records/texts.ts";
import { isCascading, requestJob, TIMER } from "../records/timers.ts";
import { mayContinue, spend } from "../storage/budget.ts";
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
  if (earliest === undefined || line.lowest >= before) return false;
  const holder = find(holders, earliest)!;
  holder.superseded = true;
  saveHolder(holder);
  leave(line, holder.id);
  eachTask(holder, (task) => cancelTask(task, "superseded"));
  return true;
}

function waitsForOthers(holder: Holder): boolean {
  let waits = false;
  eachTask(holder, ({ state, notes, options }) => {
    if (waits || state !== "blocked" || notes.waitingFor === undefined) return;
    const ids = readText(options.dependsOn!).split(" ");
    prefetch(tasks, ids);
    spend(ids.length / 10);
    waits = ids.some((id) => {
      const other = find(tasks, id);
      return other !== undefined && other.endedAt === undefined && other.notes.holder !== holder.id;
    });
  });
  return waits;
}

/** The next holder that asks for the key. One that yields asks only when it is the earliest. */
function nextInLine(key: string): Holder | undefined {
  const earliest = first(holdersIn("unadmitted", key));
  if (earliest === undefined) return undefined;
  const id = find(holders, earliest)!.ready ? earliest : first(holdersIn("ready", key));
  return id === undefined ? undefined : find(holders, id);
}

function admitOne(key: string): boolean {
  const state = find(concurrencyKeys, key);
  const holder = nextInLine(key);
  if (state === undefined || holder === undefined || state.admitted >= holder.limit) return false;
  const unadmitted = holdersIn("unadmitted", key);
  saveHolder(holder);
  leave(holdersIn("ready", key), holder.id);
  // What it waits for may need the key, in the hands of an earlier holder. Neither could then end.
  if (first(unadmitted) !== holder.id && waitsForOthers(holder)) {
    holder.yields = true;
    return true;
  }
  state.admitted++;
  save(concurrencyKeys, key, state);
  holder.admitted = true;
  leave(unadmitted, holder.id);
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
