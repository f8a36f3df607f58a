// A running task's lease: kept by heartbeats, given back, or lost.
import { attemptDeadline, extendLease, lapsesAt, timesOutAt } from "../policies/deadlines.ts";
import { bots, markSeen } from "../records/bot.ts";
import { dropOutput } from "../records/output.ts";
import { pool } from "../records/pool.ts";
import {
  type Attempt,
  lastAttempt,
  saveTask,
  setTaskTimer,
  type Task,
  tasks,
  wakeWatchers,
} from "../records/task.ts";
import { now } from "../storage/call.ts";
import { find } from "../storage/table.ts";
import type { Stop } from "../wire/tasks.ts";
import type { LeaseKey, Refusal, Writes } from "../wire/writes.ts";
import { endAttempt } from "./attempt.ts";
import { enqueue } from "./enqueue.ts";
import { concludeAttempt } from "./retry.ts";

export function leasedTask({ task: id, secret }: LeaseKey): Task | undefined {
  const task = find(tasks, id);
  return task?.state === "running" && lastAttempt(task)!.secret === secret ? task : undefined;
}

function stopFor(task: Task, attempt: Attempt): Stop | undefined {
  if (task.notes.canceling !== undefined) return "canceled";
  return now >= timesOutAt(task, attempt) ? "timeout" : undefined;
}

export function heartbeat(input: Writes["heartbeat"][0]): Writes["heartbeat"][1] | Refusal {
  const task = leasedTask(input);
  if (task === undefined) return { refused: "lease_lost" };
  const attempt = lastAttempt(task)!;
  const bot = find(bots, attempt.bot)!;
  const stop = stopFor(task, attempt);
  markSeen(bot);
  if (!attempt.notes.told) extendLease(task, attempt, bot);
  if (stop !== undefined) attempt.notes.told = true;
  else if (input.watch) task.notes.watched = true;
  attempt.delivery++;
  saveTask(task);
  return { stop, leaseMs: attempt.leaseMs };
}

/** Back to its place with no attempt spent, unless the bot was to stop anyway. */
export function releaseTask(task: Task): void {
  const attempt = lastAttempt(task)!;
  const stop = stopFor(task, attempt);
  endAttempt(task, attempt, stop);
  if (stop !== undefined) return concludeAttempt(task, attempt);
  dropOutput(task, task.attempts.length);
  table.remove(task.attempts);
  enqueue(task, task.queuedAt + (now - attempt.startedAt));
}

/** A server that could not deliver a task names its delivery, in case another has delivered it since. */
export function release(input: Writes["release"][0]): Writes["release"][1] | Refusal {
  const task = leasedTask(input);
  if (task === undefined) return { refused: "lease_lost" };
  const attempt = lastAttempt(task)!;
  if (input.delivery === undefined) markSeen(find(bots, attempt.bot)!);
  if (input.delivery === undefined || input.delivery === attempt.delivery) releaseTask(task);
  return { state: task.state };
}

export function loseAttempt(task: Task, lostAt: number): void {
  const attempt = lastAttempt(task)!;
  endAttempt(task, attempt, lostAt >= timesOutAt(task, attempt) ? "timeout" : "bot_lost");
  attempt.notes.unreported = true;
  pool.lostLeases++;
  concludeAttempt(task, attempt);
}

export function checkRunning(task: Task): void {
  const attempt = lastAttempt(task)!;
  const lapse = lapsesAt(task, attempt);
  if (lapse <= now) return loseAttempt(task, lapse);
  if (now >= timesOutAt(task, attempt)) {
    attempt.notes.timedOut = true;
    wakeWatchers(task);
    saveTask(task);
  }
  setTaskTimer(task, attemptDeadline(task, attempt));
}
