import { nextTicket } from "../../rules/queue-number.ts";
import { MARK, marksOf, newTaskId } from "../records/pages.ts";
import { pool, settings } from "../records/pool.ts";
import { saveTask, type Task, tasks } from "../records/task.ts";
import { storeText, type Text } from "../records/texts.ts";
import { now } from "../storage/call.ts";
import { find } from "../storage/table.ts";
import type { TaskDraft, TaskOptions } from "../wire/tasks.ts";
import { sendToFront } from "./move.ts";

function applyOptions(task: Task, given: TaskOptions): void {
  const options: TaskOptions<Text> = given;
  const { id } = task;
  task.options = options;
  if (given.kind !== undefined) options.cost ??= settings.policy.costs[given.kind];
  if (given.delayMs !== undefined) task.notes.readyAt = now + given.delayMs;
  if (given.prefer !== undefined) options.prefer!.wishes = storeText(id, "prefer", given.prefer.wishes);
  given.fallbacks?.forEach(({ needs, payload }, at) => {
    const stored = options.fallbacks![at]!;
    stored.needs = storeText(id, `needs${at}`, needs);
    if (payload !== undefined) stored.payload = storeText(id, `payload${at}`, payload);
  });
  const retried = given.retryOf === undefined ? undefined : find(tasks, given.retryOf);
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
