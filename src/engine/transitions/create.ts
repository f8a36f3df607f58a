import { nextTicket } from "../../rules/queue-number.ts";
import { NO_OPTIONS } from "../layouts/task.ts";
import { newTaskId } from "../records/pages.ts";
import { pool, settings } from "../records/pool.ts";
import { noteTags } from "../records/tags.ts";
import { saveTask, type Task, tasks } from "../records/task.ts";
import { storeText } from "../records/texts.ts";
import { now } from "../storage/call.ts";
import { find, save } from "../storage/table.ts";
import type { Drafts, TaskOptions } from "../wire/tasks.ts";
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
export function createTask(drafts: Drafts, at: number): Task {
  const id = newTaskId();
  const label = drafts.label[at]!;
  pool.ticket = nextTicket(pool.ticket, now - pool.createdAt);
  pool.tasks.blocked++;
  const task: Task = {
    id,
    state: "blocked",
    priority: drafts.priority[at]!,
    ticket: pool.ticket,
    createdAt: now,
    queuedAt: 0,
    lengthAtEnqueue: 0,
    queue: drafts.queue[at]!,
    label: storeText(id, "label", label),
    needs: storeText(id, "needs", drafts.needs[at]!),
    payload: storeText(id, "payload", drafts.payload[at]!),
    options: NO_OPTIONS,
    notes: {},
    attempts: [],
  };
  const options = drafts.options?.[at];
  if (options !== undefined) applyOptions(task, options);
  if (drafts.front?.[at]) sendToFront(task);
  if (label !== "") noteTags(id, label);
  save(tasks, id, task);
  return task;
}
