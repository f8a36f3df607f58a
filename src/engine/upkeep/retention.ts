import { pool, settings } from "../records/pool.ts";
import { type Task, tasks } from "../records/task.ts";
import { mayBegin, spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { isMemoryTight } from "../storage/memory.ts";
import { list } from "../storage/redis.ts";
import { find, prefetch } from "../storage/table.ts";
import { defer } from "../storage/writes.ts";
import { endedKey } from "../transitions/end.ts";
import { eraseTask } from "../transitions/erase.ts";

/** Whoever waits for a task has this long to read it, however many others end. */
const GRACE_MS = 600_000;

/** How many entries of the list of ended tasks this call has passed. */
let passed = 0;

export function isPastRetention(task: Task): boolean {
  const { retentionMs, retentionTasks } = settings.policy;
  const age = now - task.endedAt!;
  return age >= retentionMs || (pool.keptFinal > retentionTasks && age >= GRACE_MS) || isMemoryTight();
}

function erasePage(size: number, isDue: (task: Task) => boolean): boolean {
  const ids = list("LRANGE", endedKey, passed, passed + size - 1);
  prefetch(tasks, ids);
  spend(ids.length / 10);
  for (const id of ids) {
    const task = find(tasks, id);
    if (task !== undefined && !(isDue(task) && eraseTask(task))) return false;
    passed++;
  }
  return ids.length === size;
}

/** Erases final tasks, oldest first, while they are due. Returns whether there may be more. */
export function eraseOldTasks(isDue: (task: Task) => boolean): boolean {
  const before = passed;
  let more = erasePage(1, isDue);
  while (more && mayBegin()) more = erasePage(200, isDue);
  if (passed > before) defer("LTRIM", endedKey, passed - before, -1);
  return more;
}
