// An attempt holds room from its start to its end. What follows it is the task's end, or another try.
import type { AttemptOutcome, RetryCause } from "../../protocol/index.ts";
import type { Bot } from "../fleet/bot.ts";
import { scheduleBot } from "../fleet/liveness.ts";
import { countOutcome } from "../fleet/outcomes.ts";
import { recordPlacement } from "../insight/minutes.ts";
import type { Pool } from "../pool.ts";
import { DAY_MS } from "../units.ts";
import { endTask } from "./end.ts";
import { advance, dequeue } from "./queueing.ts";
import { checkBy, setState } from "./state.ts";
import { type Attempt, costOf, DEFAULTS, lastAttempt, NONE, note, type Task, timeoutOf } from "./task.ts";

const LONGEST_RETRY_DELAY_MS = 30 * DAY_MS;

/** What a poll asks of each lease that it is given. */
export interface Terms {
  secret: string;
  leaseMs: number;
  claimId?: string;
}

export interface Result {
  result?: string;
  /** Why the bot's result was not kept. */
  resultDropped?: string;
}

export const timesOutAt = (task: Task, attempt: Attempt): number => attempt.startedAt + timeoutOf(task);

/** Counts a running task in, or out, wherever it takes room. A load calls it too. */
export function countAttempt(pool: Pool, task: Task, bot: Bot, change: 1 | -1): void {
  const { claimId } = lastAttempt(task)!.notes;
  bot.hold(task, claimId, change);
  bot.used += costOf(task) * change;
  pool.queues.countRunning(task, change);
  for (const policy of pool.policies.with.counted) policy.counted(task, bot, change);
  pool.policies.botChanged(bot);
}

export function startAttempt(pool: Pool, task: Task, bot: Bot, { secret, leaseMs, claimId }: Terms): void {
  const { now } = pool;
  const attempt: Attempt = {
    bot: bot.name,
    secret,
    startedAt: now,
    leaseMs,
    endedAt: undefined,
    outcome: undefined,
    notes: claimId === undefined ? NONE : { claimId },
    leaseUntil: now + leaseMs,
    isKnownToBot: false,
  };
  task.attempts = task.attempts.length === 0 ? [attempt] : [...task.attempts, attempt];
  recordPlacement(pool, task, bot.name);
  for (const policy of pool.policies.with.starting) policy.starting(task, bot);
  dequeue(pool, task);
  countAttempt(pool, task, bot, 1);
  checkBy(pool, task, Math.min(attempt.leaseUntil, timesOutAt(task, attempt)));
  setState(pool, task, "running");
}

/** Frees all that the attempt held. The caller gives the task its next state. */
export function endAttempt(pool: Pool, task: Task, outcome: AttemptOutcome | undefined): void {
  const attempt = lastAttempt(task)!;
  const bot = pool.fleet.bots.get(attempt.bot)!;
  countAttempt(pool, task, bot, -1);
  if (outcome) countOutcome(pool, bot, outcome);
  scheduleBot(pool, bot);
  if (attempt.notes.claimId !== undefined) note(attempt, { claimId: undefined });
  attempt.endedAt = pool.now;
  attempt.outcome = outcome;
}

export function earnsRetry({ options, attempts }: Task, outcome: AttemptOutcome): boolean {
  const { maxAttempts = DEFAULTS.maxAttempts, retryOn = DEFAULTS.retryOn } = options;
  return attempts.length < maxAttempts && retryOn.includes(outcome as RetryCause);
}

function tryAgain(pool: Pool, task: Task, failed: Attempt): void {
  const { retryDelayMs = 0 } = task.options;
  const doubled = retryDelayMs * 2 ** (task.attempts.length - 1);
  const readyAt = pool.now + Math.min(doubled, Math.max(retryDelayMs, LONGEST_RETRY_DELAY_MS));
  note(task, { readyAt, avoid: { bot: failed.bot, until: readyAt + pool.rules.botTimeoutMs } });
  if (!advance(pool, task)) setState(pool, task, "blocked");
}

/** A late report finds its task already waiting for a retry, and leaves it so if that is what it earns. */
export function concludeAttempt(pool: Pool, task: Task, { result, resultDropped }: Result = NONE): void {
  const attempt = lastAttempt(task)!;
  const outcome = attempt.outcome!;
  const { canceling } = task.notes;
  if (canceling === undefined && earnsRetry(task, outcome)) {
    if (task.state === "running") tryAgain(pool, task, attempt);
    return;
  }
  if (resultDropped !== undefined) note(task, { resultDropped });
  if (canceling !== undefined || outcome === "canceled") endTask(pool, task, "canceled", canceling, result);
  else if (outcome === "succeeded") endTask(pool, task, "succeeded", undefined, result);
  else endTask(pool, task, "failed", outcome === "failed" ? undefined : outcome, result);
}
