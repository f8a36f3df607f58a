// What each kind of timer does when it is due.
import { passKeyOn } from "../policies/concurrency.ts";
import { tellDependents } from "../policies/dependencies.ts";
import { fieldsOfServer } from "../records/outcome.ts";
import { forgetOwnerIfIdle } from "../records/owners.ts";
import { idsOn } from "../records/pages.ts";
import { forgetIfEmpty } from "../records/queue.ts";
import { markTagsOn } from "../records/tags.ts";
import { tasks } from "../records/task.ts";
import { TIMER, type TimerKind } from "../records/timers.ts";
import { spend } from "../storage/budget.ts";
import { poolKey } from "../storage/call.ts";
import { find, prefetch } from "../storage/table.ts";
import { defer } from "../storage/writes.ts";
import { advance } from "../transitions/advance.ts";
import { checkBot } from "../transitions/bot-status.ts";
import { checkRunning } from "../transitions/lease.ts";
import { checkQueued } from "../transitions/move-on.ts";
import { sweepStep } from "./sweep.ts";

function checkTask(id: string): void {
  const task = find(tasks, id);
  if (task?.state === "blocked") advance(task);
  else if (task?.state === "queued") checkQueued(task);
  else if (task?.state === "running") checkRunning(task);
}

/** The first deadline on a page has come, so each task that is still queued there gets its own timer. */
function checkPage(page: string): void {
  const ids = idsOn(page);
  prefetch(tasks, ids);
  spend(ids.length / 4);
  for (const id of ids) {
    const task = find(tasks, id);
    if (task?.state === "queued") checkQueued(task);
  }
}

export const handlers: Record<TimerKind, (subject: string) => void> = {
  [TIMER.task]: checkTask,
  [TIMER.page]: checkPage,
  [TIMER.tags]: markTagsOn,
  [TIMER.bot]: checkBot,
  [TIMER.queue]: forgetIfEmpty,
  [TIMER.owner]: forgetOwnerIfIdle,
  [TIMER.server]: (field) => defer("HDEL", poolKey, ...fieldsOfServer(field)),
  [TIMER.dependents]: tellDependents,
  [TIMER.concurrencyKey]: passKeyOn,
  [TIMER.sweep]: sweepStep,
};
