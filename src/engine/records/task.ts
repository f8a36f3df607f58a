import { COST_UNIT } from "../../rules/policy.ts";
import { STORED_DEFAULTS } from "../../rules/task-defaults.ts";
import { decodeTask, encodeTask } from "../layouts/task.ts";
import { spend } from "../storage/budget.ts";
import { defineTable, noteChange } from "../storage/table.ts";
import type { CancelReason, Fallback, Outcome, Reason, TaskOptions, TaskState } from "../wire/tasks.ts";
import { CHANGE, logChange } from "./changes.ts";
import { logEvent } from "./events.ts";
import { markPage } from "./pages.ts";
import { pool } from "./pool.ts";
import type { Text } from "./texts.ts";
import { setTimer, TIMER } from "./timers.ts";

/** Bytes before `headEnd` and from `tailFrom` on are kept. `stored` is what they take in Redis. */
export interface Output {
  size: number;
  headEnd: number;
  tailFrom: number;
  stored: number;
}

export interface AttemptNotes {
  claimId?: string;
  controller?: { name: string; since: number; cost: number };
  timedOut?: true;
  /** The bot has been told to stop, so its lease is extended no more. */
  told?: true;
  /** It ended without a word from its bot, which may still report. */
  unreported?: true;
  output?: Output;
}

export interface Attempt {
  bot: string;
  secret: string;
  startedAt: number;
  leaseUntil: number;
  leaseMs: number;
  delivery: number;
  notes: AttemptNotes;
  endedAt?: number;
  outcome?: Outcome;
}

/** What happens to few tasks. */
export interface TaskNotes {
  front?: number;
  /** Which fallback it is on, from 1. */
  step?: number;
  reason?: Reason;
  /** Why it is to be canceled once its attempt ends. */
  canceling?: CancelReason;
  /** A request waits for its next change. */
  watched?: true;
  /** It has a timer of its own. Others share their page's while queued, and their bot's while running. */
  timed?: true;
  readyAt?: number;
  avoid?: string;
  avoidUntil?: number;
  unjudged?: true;
  /** It entered its queue later than it arrived, or not at the back. */
  irregular?: true;
  waitingFor?: number;
  dependents?: number;
  /** The dependents, by their place in its list, that have yet to learn of its end. */
  untold?: { from: number; to: number };
  holder?: string;
  batchKey?: string;
  reusedFrom?: string;
  retriedAs?: string;
  resultDropped?: string;
}

export interface Task {
  id: string;
  state: TaskState;
  priority: number;
  ticket: number;
  createdAt: number;
  /** 0 until it is first queued. */
  queuedAt: number;
  lengthAtEnqueue: number;
  /** The hash of the needs of the step that it is on. */
  queue: string;
  label: Text;
  needs: Text;
  payload: Text;
  options: TaskOptions;
  notes: TaskNotes;
  attempts: Attempt[];
  endedAt?: number;
  result?: Text;
}

export const tasks = defineTable("tasks", encodeTask, decodeTask);

export function saveTask(task: Task): void {
  noteChange(tasks, task.id, task);
}

export function setTaskTimer(task: Task, time: number): void {
  setTimer(TIMER.task, task.id, time);
  if (task.notes.timed) return;
  task.notes.timed = true;
  saveTask(task);
}

/** Wakes the requests that wait on a task, on every server. They ask again if they need to. */
export function wakeWatchers(task: Task): void {
  if (!task.notes.watched) return;
  task.notes.watched = undefined;
  logChange(CHANGE.task, task.id);
}

/** Moves a task from one state's count to another's, and makes that known. */
export function setState(task: Task, state: TaskState): void {
  const { id, attempts } = task;
  const counts = pool.tasks;
  const count = attempts.length;
  spend(1);
  counts[task.state]--;
  counts[state]++;
  task.state = state;
  markPage(id, state);
  logEvent(id, state, count, count === 0 ? "" : attempts[count - 1]!.bot);
  if (task.notes.watched) wakeWatchers(task);
  saveTask(task);
}

export function costOf(task: Task): number {
  return task.options.cost ?? COST_UNIT;
}

export function lastAttempt(task: Task): Attempt | undefined {
  return task.attempts[task.attempts.length - 1];
}

export function fallbackOf(task: Task): Fallback | undefined {
  const { step } = task.notes;
  if (step === undefined) return undefined;
  return task.options.fallbacks![step - 1];
}

export function queueDeadline(task: Task): number {
  const step = fallbackOf(task) ?? task.options;
  return task.queuedAt + (step.queueTimeoutMs ?? STORED_DEFAULTS.queueTimeoutMs);
}

export function timeoutOf(task: Task): number {
  return task.options.timeoutMs ?? STORED_DEFAULTS.timeoutMs;
}
