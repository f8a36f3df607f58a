import { attemptDeadline } from "../policies/deadlines.ts";
import { searchTasks } from "../records/search.ts";
import { lastAttempt, saveTask, setTaskTimer, type Task, tasks, wakeWatchers } from "../records/task.ts";
import { find } from "../storage/table.ts";
import { writes } from "../storage/writes.ts";
import type { CancelReason } from "../wire/tasks.ts";
import type { Refusal, Writes } from "../wire/writes.ts";
import { endAttempt } from "./attempt.ts";
import { endTask } from "./end.ts";

/** A waiting task ends at once. A running one keeps its capacity until its bot has stopped. */
export function cancelTask(task: Task, reason: CancelReason): void {
  if (task.endedAt !== undefined) return;
  if (task.state !== "running") return endTask(task, "canceled", reason);
  task.notes.canceling ??= reason;
  setTaskTimer(task, attemptDeadline(task, lastAttempt(task)!));
  wakeWatchers(task);
  saveTask(task);
}

export function cancelByForce(task: Task): void {
  if (task.state !== "running") return cancelTask(task, "requested");
  const attempt = lastAttempt(task)!;
  endAttempt(task, attempt, "canceled");
  attempt.notes.unreported = true;
  endTask(task, "canceled", task.notes.canceling ?? "requested");
}

export function cancel({ task: id, force }: Writes["cancel"][0]): object | Refusal {
  const task = find(tasks, id);
  if (task === undefined) return { refused: "no_task" };
  writes.pending = true;
  if (force) cancelByForce(task);
  else cancelTask(task, "requested");
  return {};
}

export function cancelMatching({
  filter,
  running,
  before,
}: Writes["cancelMatching"][0]): Writes["cancelMatching"][1] {
  let canceled = 0;
  let stillRunning = 0;
  const next = searchTasks(filter, before, (task) => {
    if (task.state === "running") stillRunning++;
    else if (task.endedAt === undefined) canceled++;
    if (running || task.state !== "running") cancelTask(task, "requested");
    return true;
  });
  return { canceled, stillRunning, next };
}
