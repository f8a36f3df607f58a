import { offerForReuse } from "../policies/reuse.ts";
import { noteHolderTaskEnded } from "../records/holders.ts";
import { postNotice } from "../records/outbox.ts";
import { markOutputExpendable } from "../records/output.ts";
import { pool, settings } from "../records/pool.ts";
import { setState, type Task } from "../records/task.ts";
import { storeText } from "../records/texts.ts";
import { clearTimer, requestJob, TIMER } from "../records/timers.ts";
import { keyPrefix, now } from "../storage/call.ts";
import { tailOf } from "../storage/writes.ts";
import type { FinalState, Reason } from "../wire/tasks.ts";
import { dequeue } from "./enqueue.ts";

/** Final tasks, in the order that they ended. */
export const endedKey = `${keyPrefix}ended`;

/** The one way to a final state. A running task's attempt must have been ended first. */
export function endTask(task: Task, state: FinalState, reason?: Reason, result?: string): void {
  const { notes, options } = task;
  if (task.state === "queued") dequeue(task);
  if (reason !== undefined) notes.reason = reason;
  task.endedAt = now;
  if (result !== undefined) task.result = storeText(task.id, "result", result);
  setState(task, state);
  if (notes.timed) {
    notes.timed = undefined;
    clearTimer(TIMER.task, task.id);
  }
  tailOf(endedKey).push(task.id);
  pool.keptFinal++;
  markOutputExpendable(task);

  if (notes.holder !== undefined) noteHolderTaskEnded(notes.holder);
  if (notes.dependents !== undefined) {
    notes.untold = { from: 0, to: notes.dependents };
    requestJob(TIMER.dependents, task.id);
  }
  if (options.reuse !== undefined && state === "succeeded") offerForReuse(options.reuse, task);
  if (settings.policy.hasWebhook) postNotice(task);
}
