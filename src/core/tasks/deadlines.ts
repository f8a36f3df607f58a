// What the passing of time does to an unfinished task.
import type { Pool } from "../pool.ts";
import { timesOutAt } from "./attempts.ts";
import { lapsesAt, loseAttempt } from "./leases.ts";
import type { Page } from "./pages.ts";
import { advance, moveOn, reposition } from "./queueing.ts";
import { checkBy, saveTask } from "./state.ts";
import { lastAttempt, note, queueDeadline, subjectOf, type Task } from "./task.ts";

/** `since` is when its page was last looked at: a delay that ended before then has been seen to. */
export function nextDeadline(pool: Pool, task: Task, since: number): number {
  const { state, notes } = task;
  if (state === "queued") return Math.min(queueDeadline(task), notes.avoid?.until ?? Infinity);
  if (state === "blocked")
    return notes.readyAt !== undefined && notes.readyAt > since ? notes.readyAt : Infinity;
  if (state !== "running") return Infinity;
  const attempt = lastAttempt(task)!;
  return Math.min(
    lapsesAt(pool, task, attempt),
    attempt.notes.timedOut ? Infinity : timesOutAt(task, attempt),
  );
}

function passDeadline(pool: Pool, task: Task): void {
  if (task.state === "blocked") advance(pool, task);
  else if (task.state === "running") {
    const attempt = lastAttempt(task)!;
    const lapse = lapsesAt(pool, task, attempt);
    if (lapse <= pool.now) return loseAttempt(pool, task, lapse);
    // The change wakes a heartbeat that waits.
    note(attempt, { timedOut: true });
    saveTask(pool, task);
  } else if (queueDeadline(task) <= pool.now) moveOn(pool, task, "queue_timeout");
  else reposition(pool, task, () => note(task, { avoid: undefined }));
}

/** The first deadline on a page may have come. */
export function checkPage(pool: Pool, page: Page): void {
  const { checkedAt, tasks } = page;
  page.checkedAt = pool.now;
  pool.work += tasks.length / 50;
  for (const task of tasks) {
    if (!task) continue;
    const isDue = nextDeadline(pool, task, checkedAt) <= pool.now;
    if (isDue && !pool.attendTo(subjectOf(task))) continue;
    if (isDue) passDeadline(pool, task);
    if (task.page) checkBy(pool, task, nextDeadline(pool, task, pool.now));
  }
}
