import type { Actor } from "../actor.ts";
import type { Pool } from "../pool.ts";
import { endAttempt } from "./attempts.ts";
import { endTask } from "./end.ts";
import { lapsesAt } from "./leases.ts";
import { checkBy, saveTask } from "./state.ts";
import { type CancelReason, lastAttempt, note, type Task, type TaskNotes } from "./task.ts";

/** Who had a task canceled. */
export type Cause = Pick<TaskNotes, "cancel" | "supersededBy">;

export const requestedBy = ({ now }: Pool, { name }: Actor, reason?: string): Cause => ({
  cancel: { by: name, at: now, reason },
});

/** A waiting task ends at once. A running one keeps its room until its bot has stopped. */
export function cancelTask(pool: Pool, task: Task, reason: CancelReason, cause?: Cause): void {
  if (task.endedAt !== undefined || task.notes.canceling !== undefined) return;
  if (cause) note(task, cause);
  if (task.state !== "running") return endTask(pool, task, "canceled", reason);
  note(task, { canceling: reason });
  checkBy(pool, task, lapsesAt(pool, task, lastAttempt(task)!));
  saveTask(pool, task);
}

export function cancelByForce(pool: Pool, task: Task, cause?: Cause): void {
  if (task.state !== "running") return cancelTask(pool, task, "requested", cause);
  if (cause && task.notes.canceling === undefined) note(task, cause);
  endAttempt(pool, task, "canceled");
  note(lastAttempt(task)!, { unreported: true });
  endTask(pool, task, "canceled", task.notes.canceling ?? "requested");
}
