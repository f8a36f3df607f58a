// What is remembered of placements: the pool's latest, each queue's latest, and figures for each minute.
import type { Percentiles, SeriesPoint } from "../../protocol/index.ts";
import type { Minute, Placement } from "../changes.ts";
import type { Pool } from "../pool.ts";
import type { Task } from "../tasks/task.ts";
import { COST_UNIT, MINUTE_MS, toAmount, toSecs, toTime } from "../units.ts";
import { coolingOf } from "./bots.ts";
import { waitBucket, waitOfBucket } from "./wait-buckets.ts";

/** For a task that is still in its lane. */
export function recordPlacement(pool: Pool, task: Task, bot: string): void {
  const { totals, now } = pool;
  const queuedMs = Math.max(now - task.queuedAt, 0);
  const placement: Placement = [++totals.placement, now, task.id, bot, queuedMs, task.lengthAtEnqueue];
  pool.changes.placements.push(placement);
  pool.queues.addSample(task.lane!.queue, placement);
  const { waits } = totals.minute;
  const bucket = waitBucket(queuedMs);
  waits[bucket] = (waits[bucket] ?? 0) + 1;
}

export function recordDryRun({ totals, changes, now }: Pool, id: string, bot: string | undefined): void {
  changes.dryRuns.push([++totals.placement, now, id, bot ?? null, 0, 0]);
  changes.any = true;
}

/** A bot that runs one task at a time counts as a capacity of 1. */
export function fleetCapacity(pool: Pool): { total: number; used: number; free: number } {
  let [total, room, free] = [0, 0, 0];
  for (const bot of pool.fleet.bots.values()) {
    if (!bot.live) continue;
    total += bot.capacity ?? COST_UNIT;
    room += bot.room;
    if (!bot.isDraining && !coolingOf(pool, bot)) free += Math.max(bot.room, 0);
  }
  return { total, used: total - room, free };
}

function endedTasks({ totals: { tasks } }: Pool): number {
  return tasks.succeeded + tasks.failed + tasks.canceled + tasks.expired;
}

const completedTasks = ({ totals: { tasks } }: Pool): number => tasks.succeeded + tasks.failed;

/** Called on a timer, so that a submit pays nothing for it. */
export function notePeak({ totals: { minute, tasks } }: Pool): void {
  minute.peakQueued = Math.max(minute.peakQueued ?? 0, tasks.queued);
}

export function currentMinute(pool: Pool): Minute {
  const { blocked, queued, running } = pool.totals.tasks;
  const { at, endedBefore, completedBefore, peakQueued = 0, waits } = pool.totals.minute;
  const { total, used, free } = fleetCapacity(pool);
  return {
    at,
    blocked,
    queued,
    running,
    ended: endedTasks(pool) - endedBefore,
    capacity: total,
    used,
    peakQueued: Math.max(peakQueued, queued),
    completed: completedBefore === undefined ? undefined : completedTasks(pool) - completedBefore,
    free,
    waits,
  };
}

export function closeMinuteIfOver(pool: Pool): void {
  const { totals, changes, now } = pool;
  if (now < totals.minute.at + MINUTE_MS) return;
  changes.minutes.push(currentMinute(pool));
  changes.any = true;
  totals.minute = {
    at: now - (now % MINUTE_MS),
    endedBefore: endedTasks(pool),
    completedBefore: completedTasks(pool),
    waits: {},
  };
}

export function percentilesOf(minutes: Minute[]): Percentiles | null {
  const waits = minutes
    .flatMap((minute) => Object.entries(minute.waits))
    .sort(([left], [right]) => Number(left) - Number(right));
  const total = waits.reduce((sum, [, count]) => sum + count, 0);
  const at = (share: number): number => {
    let seen = 0;
    return toSecs(waitOfBucket(Number(waits.find(([, count]) => (seen += count) >= total * share)![0])));
  };
  return total === 0 ? null : { p50: at(0.5), p95: at(0.95), p99: at(0.99) };
}

export function pointOf(minute: Minute): SeriesPoint {
  const { at, blocked, queued, running, ended, capacity, used } = minute;
  return {
    at: toTime(at),
    blocked,
    queued,
    peakQueued: minute.peakQueued ?? queued,
    running,
    ended,
    completed: minute.completed ?? ended,
    capacity: toAmount(capacity),
    used: toAmount(used),
    free: toAmount(minute.free ?? Math.max(capacity - used, 0)),
    queuedSecs: percentilesOf([minute]),
  };
}
