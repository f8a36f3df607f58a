import { nextTicket } from "../../rules/queue-number.ts";
import { MARK, marksOf, newTaskId } from "../records/pages.ts";
import { pool, settings } from "../records/pool.ts";
import { saveTask, type Task, tasks } from "../records/task.ts";
import { storeText } from "../records/texts.ts";
import { now } from "../storage/call.ts";
import { find } from "../storage/table.ts";
import type { TaskDraft, TaskOptions } from "../wire/tasks.ts";
import { sendToFront } from "./move.ts";

function applyOptions(task: Task, options: TaskOptions): void {
  const { id } = task;
  const { kind, delayMs, prefer, fallbacks, retryOf } = options;
  task.options = options;
  if (kind !== undefined) options.cost ??= settings.policy.costs[kind];
  if (delayMs !== undefined) task.notes.readyAt = now + delayMs;
  if (prefer !== undefined) prefer.wishes = storeText(id, "prefer", prefer.wishes);
  fallbacks?.forEach((step, at) => {
    step.needs = storeText(id, `needs${at}`, step.needs);
    if (step.payload !== undefined) step.payload = storeText(id, `payload${at}`, step.payload);
  });
  const retried = retryOf === undefined ? undefined : find(tasks, retryOf);
  if (retried !== undefined) {
    retried.notes.retriedAs = id;
    saveTask(retried);
  }
}

/** A new task counts as blocked, though nobody is told so unless it stays that way. */
export function createTask(draft: TaskDraft): Task {
  const id = newTaskId();
  pool.ticket = nextTicket(pool.ticket, now - pool.createdAt);
  pool.tasks.blocked++;
  const task: Task = {
    id,
    state: "blocked",
    priority: draft.priority,
    ticket: pool.ticket,
    createdAt: now,
    queuedAt: 0,
    lengthAtEnqueue: 0,
    queue: draft.queue,
    label: storeText(id, "label", draft.label),
    needs: storeText(id, "needs", draft.needs),
    payload: storeText(id, "payload", draft.payload),
    options: {},
    notes: {},
    attempts: [],
  };
  if (draft.options !== undefined) applyOptions(task, draft.options);
  if (draft.front) sendToFront(task);
  if (draft.label !== "") {
    const marks = marksOf(id);
    for (const tag of string.gmatch(draft.label, "\t([^\t]+)")) marks.set(MARK.tag + tag, true);
  }
  saveTask(task);
  return task;
}
