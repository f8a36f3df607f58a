// Follows the consequences of an operation, or of the passing of time, a slice at a time.
import type { Chore } from "./chores.ts";
import { dispatch } from "./fleet/dispatch.ts";
import { closeMinuteIfOver } from "./insight/minutes.ts";
import type { Pool } from "./pool.ts";

export function runChore(pool: Pool, { subject, run }: Chore): void {
  pool.work++;
  if (pool.attendTo(subject)) run();
  pool.subject = undefined;
}

/** What a poll's own results have freed may be its next task, so it has these run before it asks. */
export function runChores(pool: Pool): void {
  const { soon } = pool.chores;
  while (!soon.isEmpty && !pool.isSliceOver) runChore(pool, soon.take()!);
}

export function judgeTasks(pool: Pool): void {
  const { soon, last } = pool.chores;
  while (!(soon.isEmpty && last.isEmpty) && !pool.isSliceOver) runChore(pool, (soon.take() ?? last.take())!);
}

export function settle(pool: Pool): void {
  judgeTasks(pool);
  dispatch(pool);
}

export function isSettled({ chores, parking }: Pool): boolean {
  return chores.soon.isEmpty && chores.last.isEmpty && parking.isSettled;
}

export function fireDueTimers(pool: Pool): void {
  const { timers, now } = pool;
  if (timers.nextAt <= now) pool.changes.timerLateMs ??= now - timers.nextAt;
  while (!pool.isSliceOver) {
    const timer = timers.takeDue(now);
    if (!timer) return;
    runChore(pool, { subject: timer.subject, run: timer.fire });
    runChores(pool);
  }
}

/** Begins a slice of work. Time never runs backwards, whatever a failover does to Redis's clock. */
export function beginSlice(pool: Pool, now: number): void {
  if (now > pool.now) pool.now = now;
  pool.work = 0;
  closeMinuteIfOver(pool);
}
