import type { TaskState } from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import { lastAttempt, type Task } from "./task.ts";

export function saveTask({ changes, archive }: Pool, task: Task): void {
  changes.any = true;
  if (task.endedAt !== undefined) archive.tasks.set(task.id, task);
  if (task.isChanged) return;
  task.isChanged = true;
  changes.tasks.push(task);
  changes.bytes += 100;
}

function logEvent({ changes: { events }, now }: Pool, task: Task): void {
  const { id, state, attempts, notes } = task;
  const reason = notes.reason ?? null;
  const bot = state === "blocked" || state === "queued" ? null : (lastAttempt(task)?.bot ?? null);
  const run = events.at(-1);
  if (
    run?.[1] === state &&
    run[4] === bot &&
    run[0] === now &&
    run[2] === reason &&
    run[3] === attempts.length
  )
    run[5].push(id);
  else events.push([now, state, reason, attempts.length, bot, [id]]);
}

/** Every change of state passes here, and is an event. */
export function setState(pool: Pool, task: Task, state: TaskState): void {
  const counts = pool.totals.tasks;
  counts[task.state]--;
  counts[state]++;
  task.state = state;
  pool.work++;
  logEvent(pool, task);
  saveTask(pool, task);
}

/** Has the task looked at again by this time. */
export function checkBy(pool: Pool, task: Task, time: number): void {
  pool.timers.fireBy(task.page!.timer, time);
}
