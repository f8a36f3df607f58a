// When an attempt times out or loses its lease, and which timer sees to that.
import { type Bot, heldBy } from "../records/bot.ts";
import { pool } from "../records/pool.ts";
import { type Attempt, lastAttempt, setTaskTimer, type Task, tasks, timeoutOf } from "../records/task.ts";
import { spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { find, prefetch } from "../storage/table.ts";

/** Most attempts end before their first deadline, so up to this many of a bot's share its timer. */
const MOST_SHARING = 100;

export function timesOutAt(task: Task, attempt: Attempt): number {
  return attempt.startedAt + timeoutOf(task);
}

/** When a silent bot loses the task. After an outage it gets a whole term to be heard. */
export function lapsesAt(task: Task, attempt: Attempt): number {
  const lapse = Math.max(attempt.leaseUntil, pool.resumedAt + attempt.leaseMs);
  // A silent holder of a concurrency key may still be at work, which is what the key is to exclude.
  const { concurrency } = task.options;
  const guarded =
    concurrency !== undefined && concurrency.supersede !== "all" && task.notes.canceling === undefined;
  return guarded ? Math.max(lapse, timesOutAt(task, attempt)) : lapse;
}

export function attemptDeadline(task: Task, attempt: Attempt): number {
  const lapse = lapsesAt(task, attempt);
  return attempt.notes.timedOut ? lapse : Math.min(lapse, timesOutAt(task, attempt));
}

export function giveAttemptsOwnTimers(bot: Bot): void {
  const ids = heldBy(bot, MOST_SHARING);
  prefetch(tasks, ids);
  spend(ids.length / 2);
  for (const id of ids) {
    const task = find(tasks, id)!;
    setTaskTimer(task, attemptDeadline(task, lastAttempt(task)!));
  }
  bot.attemptsDueAt = 0;
}

export function extendLease(task: Task, attempt: Attempt, bot: Bot): void {
  attempt.leaseUntil = now + attempt.leaseMs;
  if (attempt.leaseUntil > bot.leasedUntil) bot.leasedUntil = attempt.leaseUntil;
  const deadline = attemptDeadline(task, attempt);
  if (task.notes.timed || bot.running > MOST_SHARING) setTaskTimer(task, deadline);
  else if (bot.attemptsDueAt === 0 || deadline < bot.attemptsDueAt) bot.attemptsDueAt = deadline;
}

/** Call it before the bot is given one more. */
export function stopSharingIfFull(bot: Bot): void {
  if (bot.running === MOST_SHARING && bot.attemptsDueAt > 0) giveAttemptsOwnTimers(bot);
}
