// Everything that happens because time passes.
import { cascade, erase, lose, moveOn, timesOutAt } from "./life-cycle.ts";
import { ripeAt } from "./preemption.ts";
import { attemptOf, type Bot, type Pool, stepOf, type Task } from "./state.ts";

interface Deadline {
  at: number;
  /** Absent where the time itself is the change. */
  fire?: () => void;
}

function lapsesAt(pool: Pool, task: Task) {
  const { leaseUntil, leaseSecs } = attemptOf(task);
  const isGuarded = task.holder && task.holder.concurrency.supersede !== "all" && !task.canceling;
  return Math.max(leaseUntil, pool.resumedAt + leaseSecs * 1000, isGuarded ? timesOutAt(task) : 0);
}

function deadlinesOfTask(pool: Pool, task: Task): Deadline[] {
  if (task.state === "blocked") return [{ at: task.readyAt }];
  if (task.state === "running") {
    const at = lapsesAt(pool, task);
    return [
      { at, fire: () => lose(pool, task, at) },
      { at: task.request.preemptible ? ripeAt(pool, task) : Infinity },
    ];
  }
  if (task.state === "queued") {
    const at = task.queuedAt! + stepOf(task).queueTimeoutSecs * 1000;
    return [{ at, fire: () => moveOn(pool, task, "queue_timeout") }, { at: task.avoid?.until ?? Infinity }];
  }
  return [{ at: task.endedAt! + pool.settings.retentionSecs * 1000, fire: () => erase(pool, task) }];
}

function deadlinesOfBot(pool: Pool, bot: Bot): Deadline[] {
  const silentAt = Math.max(bot.seenAt, pool.resumedAt) + pool.settings.botTimeoutSecs * 1000;
  const at = Math.max(silentAt, ...pool.heldBy(bot).map((task) => attemptOf(task).leaseUntil));
  return [
    { at: bot.coolingUntil },
    { at: bot.live && !bot.parked ? at : Infinity, fire: () => (bot.live = false) },
  ];
}

const deadlines = (pool: Pool) => [
  ...pool.tasks.flatMap((task) => deadlinesOfTask(pool, task)),
  ...pool.bots.flatMap((bot) => deadlinesOfBot(pool, bot)),
];

export const nextDeadline = (pool: Pool) =>
  Math.min(...deadlines(pool).flatMap(({ at }) => (at > pool.now ? [at] : [])));

/** Returns whether anything was due. */
export function fireDeadlines(pool: Pool): boolean {
  const due = deadlines(pool).find(({ at, fire }) => fire && at <= pool.now);
  if (!due) return false;
  due.fire!();
  cascade(pool);
  fireDeadlines(pool);
  return true;
}
