// Builds a pool from what is stored. Records come first, then every unfinished task, then `resume`.
import type { Table } from "./changes.ts";
import type { Sliced } from "./collections/sliced.ts";
import type { BotRecord } from "./fleet/bot.ts";
import { restoreBot } from "./fleet/registration.ts";
import type { Pool } from "./pool.ts";
import type { QueueRecord } from "./queues/queue.ts";
import { countAttempt } from "./tasks/attempts.ts";
import { nextDeadline } from "./tasks/deadlines.ts";
import { advance, takePlace } from "./tasks/queueing.ts";
import { checkBy } from "./tasks/state.ts";
import { countTask } from "./sizes.ts";
import { lastAttempt, subjectOf, type Task } from "./tasks/task.ts";

export function beginRestore({ totals }: Pool): void {
  totals.tasks.blocked = totals.tasks.queued = totals.tasks.running = 0;
  totals.bytes.live = totals.bytes.bots = 0;
}

export function restoreRecord(pool: Pool, table: Table, name: string, record: unknown): void {
  if (table === "bot") restoreBot(pool, name, record as BotRecord);
  else if (table === "queue") pool.queues.restore(name, record as QueueRecord);
  else if (table === "page") pool.pages.restoreEnded(name, record as number);
  else pool.policies.all.find((policy) => policy.table === table)!.restoreRecord!(name, record as never);
}

/** A task that was set aside can be read, canceled and erased, but is given to no bot and has no timer. */
export function restoreTask(pool: Pool, task: Task): void {
  const { totals, setAside } = pool;
  const isSetAside = setAside.size > 0 && setAside.has(subjectOf(task));
  if (task.state === "running") {
    const bot = pool.fleet.bots.get(lastAttempt(task)!.bot);
    if (!bot) throw new Error("The task runs on a bot that the pool does not have.");
    countAttempt(pool, task, bot, 1);
  }
  pool.pages.restore(task);
  totals.tasks[task.state]++;
  countTask(pool, task, 1);
  if (task.state === "queued" && !isSetAside) takePlace(pool, task);
}

/** Links the tasks that have any options or history, and picks up what the last leader left half done. */
export function* resume(pool: Pool, tasks: Task[]): Sliced<void> {
  for (const task of tasks) {
    for (const policy of pool.policies.with.restoreTask) policy.restoreTask(task);
    if (task.state === "blocked")
      pool.chores.soon.add(subjectOf(task), () => task.state === "blocked" && advance(pool, task));
    yield;
  }
}

/** Bots could not be heard until now, so every lease and every live bot gets a whole term. */
export function giveWholeTerms(pool: Pool): void {
  pool.resumedAt = pool.now;
  for (const bot of pool.fleet.bots.values()) {
    for (const task of bot.tasks) {
      const attempt = lastAttempt(task)!;
      attempt.leaseUntil = pool.now + attempt.leaseMs;
      checkBy(pool, task, nextDeadline(pool, task, pool.now));
    }
  }
}
