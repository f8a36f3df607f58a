import { pool } from "../records/pool.ts";
import { saveTask, type Task, tasks } from "../records/task.ts";
import { find } from "../storage/table.ts";
import type { Refusal, Writes } from "../wire/writes.ts";
import { reposition } from "./enqueue.ts";

export function sendToFront(task: Task): void {
  pool.fronts++;
  task.notes.front = pool.fronts;
  task.notes.irregular = true;
}

export function move({ task: id, priority, front }: Writes["move"][0]): object | Refusal {
  const task = find(tasks, id);
  if (task === undefined) return { refused: "no_task" };
  if (task.state !== "queued" && task.state !== "blocked")
    return { refused: "task_started", subject: task.state };
  const change = (): void => {
    task.priority = priority ?? task.priority;
    if (front === true) sendToFront(task);
    else if (front === false) task.notes.front = undefined;
  };
  if (task.state === "queued") reposition(task, change);
  else change();
  saveTask(task);
  return {};
}
