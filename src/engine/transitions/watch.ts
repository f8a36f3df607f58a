import { saveTask, type Task, tasks } from "../records/task.ts";
import { find } from "../storage/table.ts";
import type { Refusal, Writes } from "../wire/writes.ts";

/** Has a task's next change announced to every server. */
export function watchTask(task: Task): void {
  if (task.endedAt !== undefined || task.notes.watched) return;
  task.notes.watched = true;
  saveTask(task);
}

export function watch({ task: id }: Writes["watch"][0]): Writes["watch"][1] | Refusal {
  const task = find(tasks, id);
  if (task === undefined) return { refused: "no_task" };
  watchTask(task);
  return { final: task.endedAt !== undefined };
}
