// An attempt holds capacity from its start to its end. Both are counted here, side by side.
import type { Reservation } from "../../rules/policy.ts";
import { countLeaseEnded } from "../policies/claim-ids.ts";
import { assignController, freeController } from "../policies/control.ts";
import { countInGroups } from "../policies/groups.ts";
import { type Bot, bots, heldBy, saveBot, setHeld } from "../records/bot.ts";
import { recordPlacement } from "../records/history.ts";
import { noteHolderStarted } from "../records/holders.ts";
import { chargeOwner } from "../records/owners.ts";
import { MARK, markPage } from "../records/pages.ts";
import { pool, settings } from "../records/pool.ts";
import { countInQueue, type Queue, queues } from "../records/queue.ts";
import {
  type Attempt,
  costOf,
  lastAttempt,
  setState,
  setTaskTimer,
  type Task,
  tasks,
  timeoutOf,
} from "../records/task.ts";
import { spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { find, prefetch } from "../storage/table.ts";
import type { Outcome } from "../wire/tasks.ts";
import type { Claim } from "../wire/writes.ts";

/** Most attempts end before their first deadline, so up to this many of a bot's share its timer. */
const MOST_SHARING = 100;

export const attempts = { ended: false };

function countAttempt(task: Task, bot: Bot, queue: Queue, change: 1 | -1): void {
  const cost = costOf(task) * change;
  if (pool.groupsRevision > 0) countInGroups(bot, queue, { running: change, used: cost });
  bot.running += change;
  bot.used += cost;
  saveBot(bot);
  setHeld(bot, task.id, change === 1);
  queue.used += cost;
  countInQueue(queue, 0, change);
  pool.runningCost += cost;
  chargeOwner(task.options.owner ?? "", cost);
}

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

/** For a task that has just been taken out of this queue. */
export function startAttempt(
  task: Task,
  queue: Queue,
  bot: Bot,
  { secret, leaseMs, claimId }: Claim,
  outranking: Reservation[],
): void {
  if (bot.running === MOST_SHARING && bot.attemptsDueAt > 0) giveAttemptsOwnTimers(bot);
  recordPlacement(task, queue, bot.name);
  countAttempt(task, bot, queue, 1);
  const attempt: Attempt = {
    bot: bot.name,
    secret,
    startedAt: now,
    leaseUntil: 0,
    leaseMs,
    delivery: 1,
    notes: {},
  };
  if (claimId !== undefined) attempt.notes.claimId = claimId;
  if (settings.policy.controlCost > 0) attempt.notes.controller = assignController(task.id, bot, outranking);
  if (task.notes.holder !== undefined) noteHolderStarted(task.notes.holder);
  task.attempts.push(attempt);
  extendLease(task, attempt, bot);
  markPage(task.id, MARK.bot + bot.name);
  setState(task, "running");
}

/** Frees all that the attempt held, and returns its bot. The caller gives the task its next state. */
export function endAttempt(task: Task, attempt: Attempt, outcome: Outcome | undefined): Bot {
  const bot = find(bots, attempt.bot)!;
  const { controller, claimId } = attempt.notes;
  countAttempt(task, bot, find(queues, task.queue)!, -1);
  if (bot.running === 0) bot.leasedUntil = bot.attemptsDueAt = 0;
  if (controller !== undefined) freeController(task.id, controller);
  if (claimId !== undefined) {
    countLeaseEnded(bot.name, claimId);
    attempt.notes.claimId = undefined;
  }
  attempt.endedAt = now;
  attempt.outcome = outcome;
  attempts.ended = true;
  return bot;
}
