// An attempt holds capacity from its start to its end. Both are counted here, side by side.
import type { Reservation } from "../../rules/policy.ts";
import { countLeaseEnded } from "../policies/claim-ids.ts";
import { assignController, freeController } from "../policies/control.ts";
import { extendLease, stopSharingIfFull } from "../policies/deadlines.ts";
import { countInGroups } from "../policies/groups.ts";
import { type Bot, bots, saveBot, setHeld } from "../records/bot.ts";
import { recordPlacement } from "../records/history.ts";
import { noteHolderStarted } from "../records/holders.ts";
import { chargeOwner } from "../records/owners.ts";
import { MARK, markPage } from "../records/pages.ts";
import { pool, settings } from "../records/pool.ts";
import { countInQueue, type Queue, queues } from "../records/queue.ts";
import { type Attempt, costOf, setState, type Task } from "../records/task.ts";
import { now } from "../storage/call.ts";
import { find } from "../storage/table.ts";
import type { Outcome } from "../wire/tasks.ts";
import type { Claim } from "../wire/writes.ts";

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

/** For a task that has just been taken out of this queue. */
export function startAttempt(
  task: Task,
  queue: Queue,
  bot: Bot,
  { secret, leaseMs, claimId }: Claim,
  outranking: Reservation[],
): void {
  stopSharingIfFull(bot);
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
