import type { Pool } from "../pool.ts";
import { MINUTE_MS } from "../units.ts";
import { forgetKeysOf } from "./idempotency.ts";
import { dropAllOutput } from "./output.ts";
import { bytesOfTask } from "../sizes.ts";
import type { Task } from "./task.ts";
import { fieldsOf, requestSlots, resultSlots } from "./texts.ts";

/** Whoever waits for a task has this long to read it, however many others end. */
export const GRACE_MS = 10 * MINUTE_MS;

/** When a task that ended at this time is to be erased, if it is the oldest that is kept. */
export function retainedUntil({ rules, settings, totals }: Pool, endedAt: number): number {
  const isOneTooMany = totals.keptEnded > settings.retentionTasks;
  return endedAt + Math.min(rules.retentionMs, isOneTooMany ? GRACE_MS : Infinity);
}

/** Removes all trace of an ended task. The archive must have the records that name it. */
export function eraseTask(pool: Pool, task: Task): void {
  const { changes, totals } = pool;
  for (const field of fieldsOf(task, [...requestSlots(task), ...resultSlots(task)]))
    changes.texts.set(field, undefined);
  dropAllOutput(pool, task);
  forgetKeysOf(pool, task);
  for (const policy of pool.policies.with.erased) policy.erased(task);
  task.stored = "erased";
  pool.archive.tasks.set(task.id, null);
  pool.pages.countErased(task);
  changes.erased.push(task);
  changes.any = true;
  totals.keptEnded--;
  totals.bytes.ended -= bytesOfTask(task);
  pool.work++;
}
