// After a change of settings, visits every bot and queue, a step at a time: their groups and timers follow.
import { enrolBot, enrolQueue } from "../policies/groups.ts";
import { bots, saveBot } from "../records/bot.ts";
import { pool } from "../records/pool.ts";
import { queues } from "../records/queue.ts";
import { requestJob, TIMER } from "../records/timers.ts";
import { spend } from "../storage/budget.ts";
import { scan } from "../storage/redis.ts";
import { find, prefetch, type Table } from "../storage/table.ts";
import { writes } from "../storage/writes.ts";

function visitSome<T>(records: Table<T>, from: string, visit: (record: T) => void): string {
  const { cursor, names } = scan(records.key, from);
  // A scan does not find what this call has made.
  if (from === "0") for (const [name] of records.changed) names.push(name);
  prefetch(records, names);
  spend(names.length + 1);
  for (const name of names) {
    const record = find(records, name);
    if (record !== undefined) visit(record);
  }
  return cursor;
}

export function sweepStep(): void {
  const { sweep } = pool;
  if (sweep === undefined) return;
  writes.pending = true;
  if (sweep.part === "bots") {
    sweep.cursor = visitSome(bots, sweep.cursor, (bot) => {
      enrolBot(bot);
      saveBot(bot);
    });
    if (sweep.cursor === "0") sweep.part = "queues";
  } else {
    sweep.cursor = visitSome(queues, sweep.cursor, enrolQueue);
    if (sweep.cursor === "0") pool.sweep = undefined;
  }
  if (pool.sweep !== undefined) requestJob(TIMER.sweep, "");
}
