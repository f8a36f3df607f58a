// What follows an attempt: the task's end, or another try.
import { STORED_DEFAULTS } from "../../rules/task-defaults.ts";
import { settings } from "../records/pool.ts";
import { type Attempt, setState, type Task } from "../records/task.ts";
import { now } from "../storage/call.ts";
import { advance } from "./advance.ts";
import { endTask } from "./end.ts";

const LONGEST_DELAY_MS = 30 * 86_400_000;

function earnsRetry(task: Task, outcome: string): boolean {
  const { maxAttempts, retryOn } = task.options;
  const attemptsLeft = task.attempts.length < (maxAttempts ?? STORED_DEFAULTS.maxAttempts);
  return attemptsLeft && (retryOn ?? STORED_DEFAULTS.retryOn).includes(outcome);
}

function retry(task: Task, failed: Attempt): void {
  const { notes } = task;
  const { retryDelayMs } = task.options;
  if (retryDelayMs !== undefined) {
    const doubled = retryDelayMs * 2 ** (task.attempts.length - 1);
    notes.readyAt = now + Math.min(doubled, Math.max(retryDelayMs, LONGEST_DELAY_MS));
  }
  notes.avoid = failed.bot;
  notes.avoidUntil = Math.max(now, notes.readyAt ?? now) + settings.policy.botTimeoutMs;
  if (!advance(task)) setState(task, "blocked");
}

/** A late report finds its task already waiting for a retry, and leaves it so if that is what it earns. */
export function concludeAttempt(task: Task, attempt: Attempt, result?: string, resultDropped?: string): void {
  const outcome = attempt.outcome!;
  const { canceling } = task.notes;
  if (canceling === undefined && outcome !== "succeeded" && earnsRetry(task, outcome)) {
    if (task.state === "running") retry(task, attempt);
    return;
  }
  if (resultDropped !== undefined) task.notes.resultDropped = resultDropped;
  if (canceling !== undefined || outcome === "canceled") endTask(task, "canceled", canceling, result);
  else if (outcome === "succeeded") endTask(task, "succeeded", undefined, result);
  else endTask(task, "failed", outcome === "failed" ? undefined : outcome, result);
}
