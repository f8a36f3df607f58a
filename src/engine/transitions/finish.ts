import { countReport } from "../policies/cooling.ts";
import { timesOutAt } from "../policies/deadlines.ts";
import { bots, markSeen } from "../records/bot.ts";
import { saveTask, tasks } from "../records/task.ts";
import { now } from "../storage/call.ts";
import { find } from "../storage/table.ts";
import { writes } from "../storage/writes.ts";
import type { Report, TaskState } from "../wire/tasks.ts";
import type { Finish, Refusal } from "../wire/writes.ts";
import { endAttempt } from "./attempt.ts";
import { concludeAttempt } from "./retry.ts";

export const reportedRunMs: number[] = [];

/** The task's state after the report, or undefined if the lease has been lost. */
export function takeReport(
  id: string,
  secret: string,
  report: Report,
  result?: string,
  resultDropped?: string,
): TaskState | undefined {
  const task = find(tasks, id);
  if (task === undefined) return undefined;
  const { attempts } = task;
  let number = attempts.length;
  while (number > 0 && attempts[number - 1]!.secret !== secret) number--;
  const attempt = attempts[number - 1];
  if (attempt === undefined) return undefined;

  const outcome = now >= timesOutAt(task, attempt) ? "timeout" : report;
  if (attempt.endedAt === undefined) endAttempt(task, attempt, outcome);
  else if (!attempt.notes.unreported) {
    writes.pending = true;
    return task.state;
  } else if (task.endedAt === undefined && number === attempts.length) {
    attempt.notes.unreported = undefined;
    attempt.outcome = outcome;
    attempt.endedAt = now;
    saveTask(task);
  } else return undefined;

  reportedRunMs.push(now - attempt.startedAt);
  const bot = find(bots, attempt.bot);
  if (bot !== undefined) {
    markSeen(bot);
    if (bot.notes.errors !== undefined || report === "bot_error") countReport(bot, report);
  }
  concludeAttempt(task, attempt, result, resultDropped);
  return task.state;
}

export function finish({
  task,
  secret,
  outcome,
  result,
  resultDropped,
}: Finish): { state: TaskState } | Refusal {
  const state = takeReport(task, secret, outcome, result, resultDropped);
  return state === undefined ? { refused: "lease_lost" } : { state };
}
