// A running task's lease: kept by heartbeats, finished, given back, or lost.
import { LIMITS } from "../../protocol/limits.ts";
import type { AttemptOutcome, FinishRequest, HeartbeatReply, Outcome } from "../../protocol/index.ts";
import { markSeen } from "../fleet/liveness.ts";
import type { Pool } from "../pool.ts";
import { leaseLost } from "../refusals.ts";
import { concludeAttempt, endAttempt, timesOutAt } from "./attempts.ts";
import { dropReleasedOutput } from "./output.ts";
import { enqueue } from "./queueing.ts";
import { saveTask } from "./state.ts";
import { type Attempt, lastAttempt, note, type Task } from "./task.ts";

export interface Lease {
  id: string;
  secret: string;
}

export interface Report extends Lease, FinishRequest {}

type Stop = NonNullable<HeartbeatReply["stop"]>;

export function leasedTask(pool: Pool, { id, secret }: Lease): Task | undefined {
  const task = pool.pages.find(id);
  return task?.state === "running" && lastAttempt(task)!.secret === secret ? task : undefined;
}

/** The bot is heard from by way of one of its leases. */
function heardThrough(pool: Pool, lease: Lease): Task {
  const task = leasedTask(pool, lease);
  if (!task) throw leaseLost();
  markSeen(pool, pool.fleet.bots.get(lastAttempt(task)!.bot)!);
  return task;
}

/** When a silent bot loses the task. After an outage it gets a whole term to be heard. */
export function lapsesAt(pool: Pool, task: Task, attempt: Attempt): number {
  const lapse = Math.max(attempt.leaseUntil, pool.resumedAt + attempt.leaseMs);
  // A silent holder of a concurrency key may still be at work, which is what the key is to exclude.
  const { concurrency } = task.options;
  const isGuarded = concurrency && concurrency.supersede !== "all" && task.notes.canceling === undefined;
  return isGuarded ? Math.max(lapse, timesOutAt(task, attempt)) : lapse;
}

export function stopFor(pool: Pool, task: Task): Stop | undefined {
  if (task.notes.canceling !== undefined) return "canceled";
  if (task.options.preemptible && pool.policies.preemption.stopping.has(task)) return "preempted";
  return pool.now >= timesOutAt(task, lastAttempt(task)!) ? "timeout" : undefined;
}

export function heartbeat(pool: Pool, lease: Lease): { stop: Stop | undefined; leaseMs: number } {
  const task = heardThrough(pool, lease);
  const attempt = lastAttempt(task)!;
  const stop = stopFor(pool, task);
  attempt.isKnownToBot = true;
  if (!attempt.notes.told) attempt.leaseUntil = pool.now + attempt.leaseMs;
  if (stop && !attempt.notes.told) {
    note(attempt, { told: true, preempted: stop === "preempted" || undefined });
    saveTask(pool, task);
  }
  return { stop, leaseMs: attempt.leaseMs };
}

/** Back to its place with no attempt spent, unless it was canceled or has timed out. */
export function releaseTask(pool: Pool, task: Task): void {
  const { bot, startedAt, secret } = lastAttempt(task)!;
  const stop = stopFor(pool, task);
  endAttempt(pool, task, stop === "preempted" ? undefined : stop);
  if (stop === "preempted")
    note(task, { preempted: { times: (task.notes.preempted?.times ?? 0) + 1, secret } });
  else if (stop) return concludeAttempt(pool, task);
  dropReleasedOutput(pool, task);
  task.attempts = task.attempts.slice(0, -1);
  const earlier = task.notes.releasedRuns?.slice(1 - LIMITS.releasedRuns) ?? [];
  note(task, { releasedRuns: [...earlier, [bot, startedAt, pool.now]] });
  enqueue(pool, task, task.queuedAt + (pool.now - startedAt));
}

export function release(pool: Pool, lease: Lease): Task {
  const task = heardThrough(pool, lease);
  releaseTask(pool, task);
  return task;
}

/** For a lease whose poll was never answered. A repeat of that poll may have delivered it since. */
export function releaseUndelivered(pool: Pool, lease: Lease): void {
  const task = leasedTask(pool, lease);
  if (task && !lastAttempt(task)!.isKnownToBot) releaseTask(pool, task);
}

export function loseAttempt(pool: Pool, task: Task, lostAt: number): void {
  if (stopFor(pool, task) === "preempted") return releaseTask(pool, task);
  const attempt = lastAttempt(task)!;
  endAttempt(pool, task, lostAt >= timesOutAt(task, attempt) ? "timeout" : "bot_lost");
  note(attempt, { unreported: true });
  pool.totals.lostLeases++;
  concludeAttempt(pool, task);
}

function outcomeOf(pool: Pool, task: Task, attempt: Attempt, reported: Outcome): AttemptOutcome {
  if (pool.now >= timesOutAt(task, attempt)) return "timeout";
  // Work that passed before its bot heard of the cancel did pass. Any other report is the cancel's doing.
  const isCutShort = task.notes.canceling !== undefined && (attempt.notes.told || reported !== "succeeded");
  return isCutShort ? "canceled" : reported;
}

/** Returns the task, unless the lease has been lost. The archive must have it if it has ended. */
export function takeReport(pool: Pool, report: Report): Task | undefined {
  const task = pool.find(report.id);
  const attempt = task?.attempts.findLast(({ secret }) => secret === report.secret);
  if (!task || !attempt) return task?.notes.preempted?.secret === report.secret ? task : undefined;
  if (attempt.endedAt !== undefined && !attempt.notes.unreported) return task;
  if (task.endedAt !== undefined || attempt !== lastAttempt(task)) return undefined;

  // As with a cancel, only work that passed before its bot was told to stop did pass.
  const isPreempted =
    task.options.preemptible && task.state === "running" && stopFor(pool, task) === "preempted";
  if (isPreempted && (attempt.notes.told || report.outcome !== "succeeded")) return release(pool, report);

  const outcome = outcomeOf(pool, task, attempt, report.outcome);
  if (attempt.endedAt === undefined) endAttempt(pool, task, outcome);
  else {
    // The lease lapsed, but no other attempt has begun.
    note(attempt, { unreported: undefined });
    attempt.outcome = outcome;
    attempt.endedAt = pool.now;
    saveTask(pool, task);
  }
  pool.policies.files.setFiles(task, report.files);
  pool.changes.runMs.push(pool.now - attempt.startedAt);
  const bot = pool.fleet.bots.get(attempt.bot);
  if (bot) {
    markSeen(pool, bot);
    for (const policy of pool.policies.with.reported) policy.reported(task, bot, report.outcome);
  }
  concludeAttempt(pool, task, report);
  return task;
}
