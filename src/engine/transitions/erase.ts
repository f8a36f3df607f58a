import { dependentsKey } from "../policies/dependencies.ts";
import { forgetRequest } from "../policies/idempotency.ts";
import { withdrawFromReuse } from "../policies/reuse.ts";
import { keepLabel } from "../records/events.ts";
import { dropAllOutput } from "../records/output.ts";
import { countErased } from "../records/pages.ts";
import { pool } from "../records/pool.ts";
import { type Task, tasks } from "../records/task.ts";
import { eraseText, readText } from "../records/texts.ts";
import { requestJob, TIMER } from "../records/timers.ts";
import { spend } from "../storage/budget.ts";
import { find, remove } from "../storage/table.ts";
import { deleteKey } from "../storage/writes.ts";
import type { Refusal, Step, Writes } from "../wire/writes.ts";
import { cancelByForce } from "./cancel.ts";

/** Removes all trace of a final task. Returns false, and does nothing, while its dependents are being told. */
export function eraseTask(task: Task): boolean {
  const { options, notes } = task;
  if (notes.untold !== undefined) {
    requestJob(TIMER.dependents, task.id);
    return false;
  }
  spend(0.5);
  for (const text of [task.label, task.needs, task.payload]) eraseText(text);
  eraseText(task.result);
  eraseText(options.dependsOn);
  eraseText(options.prefer?.wishes);
  for (const fallback of options.fallbacks ?? []) {
    eraseText(fallback.needs);
    eraseText(fallback.payload);
  }
  dropAllOutput(task);
  forgetRequest(options.idempotencyKey, task);
  forgetRequest(notes.batchKey, task);
  if (options.reuse !== undefined) withdrawFromReuse(options.reuse, task);
  if (notes.dependents !== undefined) deleteKey(dependentsKey(task.id));
  remove(tasks, task.id);
  countErased(task.id);
  pool.keptFinal--;
  return true;
}

export function erase({ task: id }: Writes["erase"][0]): Step | Refusal {
  const task = find(tasks, id);
  if (task === undefined) return { refused: "no_task" };
  if (task.endedAt === undefined) keepLabel(id, readText(task.label));
  cancelByForce(task);
  return { again: !eraseTask(task) };
}
