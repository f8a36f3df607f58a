// A task lists its dependents. When it ends they are told, a step at a time.
import { saveTask, type Task, tasks } from "../records/task.ts";
import { requestJob, TIMER } from "../records/timers.ts";
import { spend } from "../storage/budget.ts";
import { keyPrefix } from "../storage/call.ts";
import { find, prefetch } from "../storage/table.ts";
import { someEntries, tailOf } from "../storage/writes.ts";
import { advance } from "../transitions/advance.ts";
import { cancelTask } from "../transitions/cancel.ts";

const STEP = 200;

export function dependentsKey(task: string): string {
  return `${keyPrefix}dependents:${task}`;
}

function dooms(dependency: Task, dependent: Task): boolean {
  return dependency.state !== "succeeded" && !dependent.options.runIfEnded;
}

/** Returns false if the task can never run, since a dependency has already failed. */
export function linkDependencies(task: Task, ids: string[]): boolean {
  let mayRun = true;
  spend(ids.length / 4);
  for (const id of ids) {
    const dependency = find(tasks, id)!;
    if (dependency.state !== "succeeded") {
      tailOf(dependentsKey(id)).push(task.id);
      dependency.notes.dependents = (dependency.notes.dependents ?? 0) + 1;
      saveTask(dependency);
      if (dependency.endedAt === undefined) task.notes.waitingFor = (task.notes.waitingFor ?? 0) + 1;
      else if (dooms(dependency, task)) mayRun = false;
    }
  }
  return mayRun;
}

function tell(dependent: Task, dependency: Task): void {
  if (dooms(dependency, dependent)) return cancelTask(dependent, "dependency_failed");
  const left = dependent.notes.waitingFor! - 1;
  dependent.notes.waitingFor = left === 0 ? undefined : left;
  saveTask(dependent);
  if (left === 0) advance(dependent);
}

export function tellDependents(id: string): void {
  const task = find(tasks, id);
  const untold = task?.notes.untold;
  if (task === undefined || untold === undefined) return;
  const ids = someEntries(dependentsKey(id), untold.from, Math.min(STEP, untold.to - untold.from));
  prefetch(tasks, ids);
  spend(ids.length / 2);
  for (const dependentId of ids) {
    const dependent = find(tasks, dependentId);
    if (dependent?.state === "blocked") tell(dependent, task);
  }
  untold.from += ids.length;
  if (untold.from < untold.to) requestJob(TIMER.dependents, id);
  else task.notes.untold = undefined;
  saveTask(task);
}
