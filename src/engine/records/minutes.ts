// A day of the pool's figures, a minute each, for charts and for percentiles of the time queued.
import { keyPrefix, now } from "../storage/call.ts";
import { defer } from "../storage/writes.ts";
import type { Minute } from "../wire/reads.ts";
import { pool } from "./pool.ts";

export const MINUTE_MS = 60_000;
const KEPT = 1440;
export const minutesKey = `${keyPrefix}minutes`;

function endedTasks(): number {
  const { succeeded, failed, canceled, expired } = pool.tasks;
  return succeeded + failed + canceled + expired;
}

export function currentMinute(): Minute {
  const { blocked, queued, running } = pool.tasks;
  const { at, endedBefore, capacity, capacityUsed } = pool.minute;
  const waits: Minute["waits"] = [];
  for (const [bucket, count] of pool.minute.waits) waits.push([bucket, count]);
  return {
    at,
    blocked,
    queued,
    running,
    ended: endedTasks() - endedBefore,
    capacity,
    used: capacityUsed,
    waits,
  };
}

export function closeMinuteIfOver(): void {
  const { minute } = pool;
  const at = Math.floor(now / MINUTE_MS) * MINUTE_MS;
  if (at <= minute.at) return;
  defer("LPUSH", minutesKey, cmsgpack.pack(currentMinute()));
  defer("LTRIM", minutesKey, 0, KEPT - 1);
  minute.at = at;
  minute.endedBefore = endedTasks();
  minute.waits = new LuaMap();
}
