import { findReusable } from "../policies/reuse.ts";
import { askForKey } from "../records/holders.ts";
import { setTaskTimer, type Task } from "../records/task.ts";
import { readText } from "../records/texts.ts";
import { now } from "../storage/call.ts";
import { endTask } from "./end.ts";
import { enqueue } from "./enqueue.ts";

function endWithResultOf(task: Task, earlier: Task): void {
  task.notes.reusedFrom = earlier.notes.reusedFrom ?? earlier.id;
  task.notes.resultDropped = earlier.notes.resultDropped;
  endTask(task, "succeeded", "reused", earlier.result === undefined ? undefined : readText(earlier.result));
}

/** Queues a task that is not in a queue, unless something still holds it. Returns false if something does. */
export function advance(task: Task): boolean {
  const { notes, options } = task;
  if (notes.waitingFor !== undefined) return false;
  if (notes.readyAt !== undefined && notes.readyAt > now) {
    setTaskTimer(task, notes.readyAt);
    return false;
  }
  const earlier =
    options.reuse !== undefined && task.queuedAt === 0 ? findReusable(options.reuse) : undefined;
  if (earlier !== undefined) endWithResultOf(task, earlier);
  else if (notes.holder === undefined || askForKey(notes.holder)) enqueue(task, now);
  else return false;
  return true;
}
