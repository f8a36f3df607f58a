// Every server ticks each active pool about once a second. That fires its timers, and shows that the
// scheduler was there to be reached.
import { existed, pool, settings } from "../records/pool.ts";
import { tasks } from "../records/task.ts";
import { needTickAt, schedule, TIMER, timersKey } from "../records/timers.ts";
import { mayBegin } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { list } from "../storage/redis.ts";
import { prefetch } from "../storage/table.ts";
import { scoresOf, writes } from "../storage/writes.ts";
import { makeRoomForOutput } from "../transitions/append-output.ts";
import type { Writes } from "../wire/writes.ts";
import { runJob, runJobs } from "./jobs.ts";
import { eraseOldTasks, isPastRetention } from "./retention.ts";

const STEP = 500;

function fireDueTimers(): void {
  const pairs = list("ZRANGEBYSCORE", timersKey, "-inf", now, "WITHSCORES", "LIMIT", 0, STEP);
  if (pairs.length === 0) return;
  schedule.lateMs = now - tonumber(pairs[1])!;
  const names = pairs.filter((_, at) => Math.floor(at / 2) * 2 === at);
  prefetch(
    tasks,
    names.filter((name) => name.startsWith(TIMER.task)).map((name) => name.substring(1)),
  );
  const changes = scoresOf(timersKey);
  for (const name of names) {
    // One that this call has set or cleared is no longer the timer that was read.
    if (changes.get(name) === undefined) {
      changes.set(name, false);
      runJob(name);
      runJobs();
    }
    if (!mayBegin()) return;
  }
}

export function tick({ capacity }: Writes["tick"][0]): object {
  if (!existed) return {};
  schedule.ticked = true;
  if (pool.tasks.running + pool.liveBots > 0) writes.pending = true;
  if (
    capacity !== undefined &&
    (capacity.total !== pool.minute.capacity || capacity.used !== pool.minute.capacityUsed)
  ) {
    pool.minute.capacity = capacity.total;
    pool.minute.capacityUsed = capacity.used;
    writes.pending = true;
  }
  fireDueTimers();
  if (eraseOldTasks(isPastRetention)) needTickAt(now);
  if (pool.outputBytes > settings.policy.maxOutputBytes) makeRoomForOutput(0);
  return {};
}
